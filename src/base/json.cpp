#include "base/json.hpp"

#include <fmt/core.h>

#include <vector>

namespace winnow::base {
namespace {

// Runs before the parser, so that an oversized structure is never built.
std::optional<JsonError> exceeded_limit(std::string_view text) {
  if (text.size() > kMaxJsonBytes) {
    return JsonError{fmt::format("the JSON is larger than the limit of {} MiB", kMaxJsonBytes >> 20)};
  }
  std::vector<std::size_t> keys_at_depth;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string) {
      if (c == '\\') ++i;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == '[' || c == '{') {
      keys_at_depth.push_back(0);
      if (keys_at_depth.size() > kMaxJsonDepth) {
        return JsonError{fmt::format("the JSON is nested deeper than the limit of {}", kMaxJsonDepth)};
      }
    } else if (keys_at_depth.empty()) {
      continue;
    } else if (c == ']' || c == '}') {
      keys_at_depth.pop_back();
    } else if (c == ':' && ++keys_at_depth.back() > kMaxJsonKeys) {
      return JsonError{fmt::format("a JSON object has more keys than the limit of {}", kMaxJsonKeys)};
    }
  }
  return std::nullopt;
}

}  // namespace

Result<Json, JsonError> parse_json(std::string_view text) {
  if (auto error = exceeded_limit(text)) return *error;
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    constexpr std::size_t kShown = 300;  // The parser quotes the whole token that it stopped in.
    return JsonError{std::string(std::string_view(error.what()).substr(0, kShown))};
  }
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace winnow::base
