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
