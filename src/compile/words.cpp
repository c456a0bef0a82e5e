#include "compile/words.hpp"

namespace winnow::compile {
namespace {

std::size_t after(std::string_view text, std::size_t start, std::string_view closer) {
  const std::size_t found = text.find(closer, start);
  return found == std::string_view::npos ? text.size() : found + closer.size();
}

// The end of the comment or literal that starts here, or else `start`.
std::size_t end_of_prose(std::string_view text, std::size_t start) {
  const std::string_view rest = text.substr(start);
  if (rest.starts_with("//")) return after(text, start, "\n");
  if (rest.starts_with("/*")) return after(text, start + 2, "*/");
  if (rest.front() != '"' && rest.front() != '\'') return start;
  std::size_t end = start + 1;
  while (end < text.size() && text[end] != rest.front() && text[end] != '\n')
    end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

std::size_t end_of_token(std::string_view text, std::size_t start) {
  if (text.substr(start, 2) == "::" || text.substr(start, 2) == "->") return start + 2;
  if (!is_word_character(text[start])) return start + 1;
  std::size_t end = start;
  while (end < text.size() && (is_word_character(text[end]) || (text[end] == '\'' && is_digit(text[start]))))
    ++end;
  return end;
}

}  // namespace

std::vector<Token> tokenize(std::string_view text) {
  std::vector<Token> tokens;
  int line = 1;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
    end = end_of_prose(text, start);
    if (end == start) {
      end = end_of_token(text, start);
      if (static_cast<unsigned char>(text[start]) > ' ')
        tokens.push_back({text.substr(start, end - start), line});
    }
    line += static_cast<int>(std::count(text.begin() + start, text.begin() + end, '\n'));
  }
  return tokens;
}

void Words::add(std::string_view text) {
  includes_torch_cuda |= contains(text, "/cuda/");
  const std::vector<Token> tokens = tokenize(text);
  const auto at = [&tokens](std::size_t i) {
    return i < tokens.size() ? tokens[i].text : std::string_view();
  };
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::string_view word = at(i), before = at(i - 1), earlier = at(i - 2);
    if (!is_identifier(word)) continue;
    all.emplace(word);
    if (at(i + 1) == "(") (before == "." || before == "->" ? methods : called).emplace(word);
    if (before == "::") scoped.emplace(word);
    if (before == "::" && (earlier == "torch" || earlier == "at")) torch_scoped.emplace(word);
    if (before == "namespace" && earlier == "using") opened.emplace(word);
    if (word == "TORCH_EXTENSION_NAME" && earlier != "PYBIND11_MODULE") uses_extension_name = true;
  }
}

Words words_of(const Request& request) {
  Words words;
  for (const auto* files : {&request.sources, &request.headers}) {
    for (const File& file : *files) words.add(file.text);
  }
  for (const auto* flags : {&request.cflags, &request.cuda_cflags}) {
    for (const std::string& flag : *flags) words.add(flag);
  }
  return words;
}

bool is_device_code(std::string_view text, int line) {
  bool inside = false;
  int depth = 0;
  for (const Token& token : tokenize(text)) {
    if (token.line > line || (token.line == line && inside)) break;
    if (!inside) {
      inside = token.text == "__global__" || token.text == "__device__";
      continue;
    }
    if (token.text == "{") ++depth;
    if (token.text == "}") --depth;
    if ((token.text == "}" || token.text == ";") && depth <= 0) {
      inside = false;
      depth = 0;
    }
  }
  return inside;
}

}  // namespace winnow::compile
