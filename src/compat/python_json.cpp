#include "compat/python_json.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/source_text.hpp"

namespace winnow::compat {
namespace {

constexpr std::size_t kMaxRecordBytes = std::size_t{1} << 30;
constexpr std::size_t kEscapeBytes = 6;  // "\ud83d"

enum class Half { None, First, Second };

Half surrogate_at(std::string_view text) {
  if (text.size() < kEscapeBytes || !text.starts_with("\\u")) return Half::None;
  unsigned unit = 0;
  std::from_chars(text.data() + 2, text.data() + kEscapeBytes, unit, 16);
  if (unit < 0xD800 || unit > 0xDFFF) return Half::None;
  return unit < 0xDC00 ? Half::First : Half::Second;
}

// Each of these copies what `rest` starts with, and gives the number of bytes that it took.
std::size_t copy_escape(std::string_view rest, std::string& out) {
  const Half half = surrogate_at(rest);
  const bool paired = half == Half::First && surrogate_at(rest.substr(kEscapeBytes)) == Half::Second;
  if (half != Half::None && !paired) {
    out += "\\ufffd";
    return kEscapeBytes;
  }
  const std::string_view escape = rest.substr(0, paired ? 2 * kEscapeBytes : 2);
  out += escape;
  return escape.size();
}

std::size_t copy_unquoted(std::string_view rest, std::string& out) {
  constexpr std::array<std::string_view, 3> kNotNumbers{"NaN", "Infinity", "-Infinity"};
  for (const std::string_view word : kNotNumbers) {
    if (rest.front() != word.front() || !rest.starts_with(word)) continue;
    out += "null";
    return word.size();
  }
  out += rest.front();
  return 1;
}

std::size_t copy_string(std::string_view rest, std::string& out) {
  out += '"';
  for (std::size_t at = 1; at < rest.size();) {
    const std::size_t special = std::min(rest.find_first_of("\"\\", at), rest.size());
    out += rest.substr(at, special - at);
    if (special == rest.size()) break;
    if (rest[special] == '"') {
      out += '"';
      return special + 1;
    }
    at = special + copy_escape(rest.substr(special), out);
  }
  return rest.size();
}

}  // namespace

std::string strict_json(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) text.remove_prefix((text.front() == '"' ? copy_string : copy_unquoted)(text, out));
  return out;
}

Json read_python_json(const base::Path& path) {
  const std::string text = base::decode_text(path.string(), base::read_user_file(path, kMaxRecordBytes));
  const auto wanted = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > static_cast<int>(base::kMaxJsonDepth))
      throw base::UsageError(path.string() + " is nested too deeply");
    return depth != 1 || event != Json::parse_event_t::key || parsed != "turns";
  };
  try {
    Json document = Json::parse(strict_json(text), wanted);
    if (!document.is_object()) throw base::UsageError(path.string() + " does not hold a JSON object");
    return document;
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();  // "[json.exception.parse_error.101] parse error at ..."
    throw base::UsageError(path.string() +
                           " is not valid JSON:" + std::string(cause.substr(cause.find(']') + 1, 160)));
  }
}

}  // namespace winnow::compat
