#include "base/source_text.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace winnow::base {
namespace {

using namespace std::string_view_literals;

std::optional<std::string> convert_to_utf8(const std::string& encoding, std::string_view bytes) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (converter == reinterpret_cast<iconv_t>(-1)) return std::nullopt;
  std::string text(bytes.size() * 4, '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  const bool converted = iconv(converter, &in, &in_left, &out, &out_left) != static_cast<std::size_t>(-1);
  iconv_close(converter);
  if (!converted) return std::nullopt;
  text.resize(text.size() - out_left);
  return text;
}

// The encoding named in a comment on the first two lines (PEP 263), in iconv's spelling.
std::optional<std::string> declared_encoding(std::string_view bytes) {
  const auto lines = split(bytes.substr(0, 512), '\n');
  for (std::size_t i = 0; i < std::min<std::size_t>(2, lines.size()); ++i) {
    const std::string_view line = trim(lines[i]);
    const std::size_t at = std::min(line.find("coding:"), line.find("coding="));
    if (!line.starts_with('#') || at == std::string_view::npos) continue;
    std::string name;
    for (const char c : trim(line.substr(at + "coding:"sv.size()))) {
      if (!std::isalnum(static_cast<unsigned char>(c)) && c != '-' && c != '_') break;
      name += c == '_' ? '-' : static_cast<char>(std::tolower(c));
    }
    return name == "latin-1" ? "latin1" : name;
  }
  return std::nullopt;
}

std::string encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return "UTF-16";
  if (bytes.size() >= 2 && bytes[0] != '\0' && bytes[1] == '\0') return "UTF-16LE";
  if (bytes.size() >= 2 && bytes[0] == '\0' && bytes[1] != '\0') return "UTF-16BE";
  // Valid UTF-8 is taken as such, so that decoding twice does no harm.
  if (is_utf8(bytes)) return "UTF-8";
  // Notepad and PowerShell 5 write Windows-1252 and declare nothing.
  return declared_encoding(bytes).value_or("WINDOWS-1252");
}

std::string with_lf_line_ends(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && i + 1 < text.size() && text[i + 1] == '\n') continue;
    plain += text[i] == '\r' ? '\n' : text[i];
  }
  return plain;
}

// The last fenced block that defines a model. A file with a model's class outside any fence is plain Python:
// its fences, if any, are in strings.
std::optional<std::string> fenced_model(std::string_view text) {
  std::optional<std::string> chosen;
  std::optional<std::string> block;
  bool defines_model = false;
  bool chosen_is_new = false;
  std::size_t line_number = 0;
  std::size_t block_start = 0;
  std::size_t chosen_start = 0;
  std::size_t margin = 0;  // Of the open block, as in an item of a list.
  const auto close_block = [&] {
    const bool is_new = block->find("\nclass ModelNew") != std::string::npos;
    if (defines_model && (is_new || !chosen_is_new)) {
      chosen = *block;
      chosen_start = block_start;
      chosen_is_new = is_new;
    }
    block.reset();
    defines_model = false;
  };
  for (std::string_view line : split(text, '\n')) {
    ++line_number;
    const std::size_t spaces = std::min(line.find_first_not_of(' '), line.size());
    if (block && spaces < margin && spaces < line.size()) close_block();
    if (!block) margin = line.substr(spaces).starts_with("```") ? spaces : 0;
    line.remove_prefix(std::min(margin, line.size()));
    if (line.starts_with("```")) {
      if (block) {
        close_block();
      } else {
        block = "\n";
        block_start = line_number;
      }
    } else if (block) {
      defines_model = defines_model || line.starts_with("class Model");
      block->append(line).push_back('\n');
    } else if (line.starts_with("class Model")) {
      return std::nullopt;
    }
  }
  if (block) close_block();
  if (chosen) chosen->insert(0, chosen_start - 1, '\n');
  return chosen;
}

// A reasoning model's drafts stand before `</think>`, often with no fence around them.
std::optional<std::string> model_in_reply(std::string_view text) {
  if (const std::size_t end = text.rfind("</think>"); end != std::string_view::npos) {
    std::string answer(std::count(text.begin(), text.begin() + end, '\n'), '\n');
    if (auto code = fenced_model(answer.append(text.substr(end + "</think>"sv.size())))) return code;
  }
  return fenced_model(text);
}

}  // namespace

std::string decode_text(std::string_view name, std::string_view bytes) {
  const std::string encoding = encoding_of(bytes);
  const auto text = convert_to_utf8(encoding, bytes);
  if (!text || text->find('\0') != std::string::npos) {
    throw UsageError(fmt::format("{} is not {} text; save it as UTF-8", name, encoding));
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  return with_lf_line_ends(std::string_view(*text).substr(text->starts_with(kByteOrderMark) ? 3 : 0));
}

Source make_source(std::string name, std::string_view bytes) {
  if (bytes.size() > kMaxSourceBytes) {
    throw UsageError(fmt::format("{} is larger than the limit of {}", name, format_bytes(kMaxSourceBytes)));
  }
  std::string text = decode_text(name, bytes);
  if (auto code = model_in_reply(text)) text = std::move(*code);
  return {std::move(name), std::move(text)};
}

Source read_source(const Path& path) {
  return located(make_source(path.string(), read_user_file(path, kMaxSourceBytes)));
}

Source located(Source source) {
  std::error_code ignored;
  if (source.folder.empty() && std::filesystem::is_regular_file(source.name, ignored))
    source.folder = std::filesystem::canonical(source.name, ignored).parent_path();
  return source;
}

Json to_json(const Source& source) {
  return {{"name", source.name}, {"text", source.text}, {"folder", source.folder}};
}

Source source_from_json(const Json& json) {
  return {json.at("name"), json.at("text"), json.value("folder", "")};
}

}  // namespace winnow::base
