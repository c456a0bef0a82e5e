#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/json_fwd.hpp"
#include "base/result.hpp"

namespace winnow::base {

inline constexpr std::size_t kMaxJsonDepth = 128;
inline constexpr std::size_t kMaxJsonBytes = std::size_t{64} << 20;
// Objects keep their order, which makes a look-up linear in their size.
inline constexpr std::size_t kMaxJsonKeys = 4096;

struct JsonError {
  std::string message;
};

// Parses untrusted text within the limits above.
Result<Json, JsonError> parse_json(std::string_view text);

// Never fails: bytes that are not UTF-8 become U+FFFD, and NaN and infinities become null.
std::string dump_json(const Json& value, int indent = -1);

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json(nullptr);
}

// Nothing if the key is missing or null. Throws Json::type_error for another type.
template <typename T>
std::optional<T> optional_field(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return std::nullopt;
  return found->template get<T>();
}

}  // namespace winnow::base
