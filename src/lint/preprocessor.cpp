#include "lint/preprocessor.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "lint/syntax.hpp"

namespace winnow::lint {
namespace {

using Token = Preprocessor::Token;
using Tokens = Preprocessor::Tokens;

constexpr std::size_t kSpareExpandedBytes = std::size_t{256} << 10;
constexpr int kMaxMacroDepth = 32;

// Macros of PyTorch's headers that hide control flow or are not valid as plain C++.
constexpr std::string_view kKnownMacros = R"(
#define CUDA_KERNEL_LOOP(i, n) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x)
#define C10_LAUNCH_BOUNDS_1(threads)
#define C10_DEVICE __device__
#define C10_HOST_DEVICE __host__ __device__
#define _Pragma(text)
#define __align__(bytes)
#define __launch_bounds__(...)
#define __cluster_dims__(...)
#define __maxnreg__(registers)
#define __grid_constant__
#define __restrict
#define __restrict__
#define __volatile__ volatile
#define __CUDACC__ 1
#define __CUDA_ARCH__ 900
#define __cplusplus 201703L
)";

std::size_t length_through(std::string_view text, std::size_t from, std::string_view end) {
  const std::size_t at = text.find(end, from);
  return at == std::string_view::npos ? text.size() : at + end.size();
}

// The length of the space or comment at the start, short of the end of the line.
std::size_t gap_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return length_through(text, 2, "*/");
  if (text.starts_with("\\\n")) return 2;
  return text[0] != '\n' && std::isspace(static_cast<unsigned char>(text[0])) ? 1 : 0;
}

std::size_t token_length(std::string_view text) {
  if (text.starts_with("R\"")) {
    const std::size_t open = text.substr(0, 19).find('(');
    if (open != std::string_view::npos) {
      return length_through(text, open, std::string(")").append(text.substr(2, open - 2)).append("\""));
    }
  }
  std::size_t end = 1;
  if (text[0] == '"' || text[0] == '\'') {
    while (end < text.size() && text[end] != text[0] && text[end] != '\n') end += text[end] == '\\' ? 2 : 1;
    return std::min(end + 1, text.size());
  }
  if (!is_word_character(text[0])) return text.starts_with("##") ? 2 : 1;
  const bool is_number = std::isdigit(static_cast<unsigned char>(text[0]));
  while (end < text.size() && (is_word_character(text[end]) || (is_number && text[end] == '\''))) ++end;
  return end;
}

Tokens tokenize(std::string_view text, const LocatedText& places) {
  Tokens tokens;
  Token next{.starts_line = true};
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    const std::size_t gap = rest[0] == '\n' ? 1 : gap_length(rest);
    if (gap > 0) {
      next.spaced = true;
      next.starts_line = next.starts_line || rest[0] == '\n';
      at += gap;
      continue;
    }
    next.text = rest.substr(0, token_length(rest));
    next.line = places.line_at(at);
    at += next.text.size();
    tokens.push_back(next);
    next = {};
  }
  return tokens;
}

// Reads from the parenthesis at `at`, and leaves `at` on the one that closes it.
std::vector<Tokens> read_macro_arguments(const Tokens& tokens, std::size_t& at) {
  std::vector<Tokens> arguments(1);
  int depth = 0;
  while (++at < tokens.size() && (depth > 0 || tokens[at].text != ")")) {
    depth += static_cast<int>(tokens[at].text == "(") - static_cast<int>(tokens[at].text == ")");
    if (depth == 0 && tokens[at].text == ",") {
      arguments.emplace_back();
    } else {
      arguments.back().push_back(tokens[at]);
    }
  }
  return arguments;
}

}  // namespace

Preprocessor::Preprocessor() {
  Tokens directive;
  for (const Token& token : tokenize(kKnownMacros, {})) {
    if (token.starts_line) define(std::exchange(directive, {}));
    directive.push_back(token);
  }
  define(directive);
}

LocatedText Preprocessor::run(const LocatedText& source) {
  source_bytes_ += source.text.size();
  const Tokens tokens = tokenize(source.text, source);
  std::vector<Branch> branches;
  Tokens expanded;
  const auto starts_directive = [](const Token& token) { return token.starts_line && token.text == "#"; };
  for (auto start = tokens.begin(); start != tokens.end();) {
    const bool is_directive = starts_directive(*start);
    const auto end = std::find_if(start + 1, tokens.end(), [&](const Token& token) {
      return is_directive ? token.starts_line : starts_directive(token);
    });
    if (is_directive) {
      obey({start, end}, branches);
    } else if (branches.empty() || branches.back() == Branch::Taken) {
      expand({start, end}, 0, expanded);
    }
    start = end;
  }
  LocatedText code;
  for (const Token& token : expanded) {
    if (token.spaced) code.append(token.starts_line ? "\n" : " ", token.line);
    code.append(token.text, token.line);
  }
  return code;
}

void Preprocessor::obey(const Tokens& directive, std::vector<Branch>& branches) {
  if (directive.size() < 2) return;
  const std::string_view word = directive[1].text;
  const bool active = branches.empty() || branches.back() == Branch::Taken;
  if (word.starts_with("if")) {
    branches.push_back(!active ? Branch::Over : (holds(directive) ? Branch::Taken : Branch::Awaited));
  } else if (word.starts_with("el") && !branches.empty()) {
    if (branches.back() != Branch::Awaited) {
      branches.back() = Branch::Over;
    } else if (holds(directive)) {
      branches.back() = Branch::Taken;
    }
  } else if (word == "endif" && !branches.empty()) {
    branches.pop_back();
  } else if (active && word == "define") {
    define(directive);
  } else if (active && word == "undef" && directive.size() > 2) {
    macros_.erase(directive[2].text);
  }
}

// A condition that is more than one word is taken to hold.
bool Preprocessor::holds(const Tokens& directive) const {
  if (directive.size() != 3) return true;
  const std::string_view word = directive[2].text;
  const auto macro = macros_.find(word);
  if (directive[1].text.ends_with("def"))
    return (macro == macros_.end()) == directive[1].text.ends_with("ndef");
  const bool is_alias = macro != macros_.end() && macro->second.body.size() == 1;
  return !one_of(is_alias ? macro->second.body[0].text : word, {"0", "false"});
}

void Preprocessor::define(const Tokens& directive) {
  if (directive.size() < 3) return;
  Macro macro;
  std::size_t at = 3;
  macro.takes_arguments = at < directive.size() && directive[at].text == "(" && !directive[at].spaced;
  if (macro.takes_arguments) {
    std::size_t position = 0;
    for (const Tokens& parameter : read_macro_arguments(directive, at)) {
      if (parameter.empty()) continue;
      macro.parameters[parameter[0].text == "." ? "__VA_ARGS__" : parameter[0].text] = position++;
    }
    at = std::min(at + 1, directive.size());
  }
  macro.body.assign(directive.data() + at, directive.data() + directive.size());
  macros_[directive[2].text] = std::move(macro);
}

bool Preprocessor::afford(const Tokens& tokens, int line) {
  if (cut_at_line_) return false;
  for (const Token& token : tokens) expanded_bytes_ += token.text.size();
  if (++expanded_bytes_ > kSpareExpandedBytes + source_bytes_) cut_at_line_ = line;
  return !cut_at_line_;
}

void Preprocessor::expand(const Tokens& tokens, int depth, Tokens& out) {
  bool after_macro = false;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    const auto found = macros_.find(token.text);
    const bool called = at + 1 < tokens.size() && tokens[at + 1].text == "(";
    const bool is_use =
        found != macros_.end() && !found->second.expanding && (called || !found->second.takes_arguments);
    if (is_use && depth >= kMaxMacroDepth && !cut_at_line_) cut_at_line_ = token.line;
    if (!is_use || !afford(found->second.body, token.line)) {
      out.push_back(token);
      out.back().spaced = std::exchange(after_macro, false) || token.spaced;
      continue;
    }
    Macro& macro = found->second;
    const auto arguments = macro.takes_arguments ? read_macro_arguments(tokens, ++at) : std::vector<Tokens>();
    const Tokens body = substitute(macro, arguments, token.line, depth);
    macro.expanding = true;
    expand(body, depth + 1, out);
    macro.expanding = false;
    after_macro = true;
  }
}

Tokens Preprocessor::substitute(const Macro& macro, const std::vector<Tokens>& arguments, int line,
                                int depth) {
  Tokens body;
  bool pasting = false;
  bool quoting = false;
  for (const Token& token : macro.body) {
    if (token.text == "##" || token.text == "#") {
      (token.text == "##" ? pasting : quoting) = true;
      continue;
    }
    const std::size_t start = body.size();
    const auto parameter = macro.parameters.find(token.text);
    if (std::exchange(quoting, false)) {
      body.push_back({R"("")", line});
    } else if (parameter == macro.parameters.end()) {
      body.push_back({token.text, line});
    } else {
      const std::size_t first = parameter->second;
      const std::size_t end = token.text == "__VA_ARGS__" ? arguments.size() : first + 1;
      for (std::size_t i = first; i < std::min(end, arguments.size()) && afford(arguments[i], line); ++i) {
        if (i > first) body.push_back({",", line});
        expand(arguments[i], depth + 1, body);
      }
    }
    if (start < body.size()) body[start].spaced = !pasting && (token.spaced || start == 0);
    pasting = false;
  }
  return body;
}

}  // namespace winnow::lint
