#include "llm/members.hpp"

namespace winnow::llm {

const Json& member(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

std::string text_member(const Json& object, const char* key) {
  return base::optional_field<std::string>(object, key).value_or("");
}

std::optional<std::int64_t> count_member(const Json& object, const char* key) {
  constexpr double kAbsurd = 1e12;  // Sums of counts must not overflow.
  const Json& count = member(object, key);
  if (!count.is_number() || count.get<double>() < 0 || count.get<double>() > kAbsurd) return std::nullopt;
  return count.get<std::int64_t>();
}

const Json::array_t& list_member(const Json& object, const char* key) {
  static const Json::array_t kEmpty;
  const Json& list = member(object, key);
  return list.is_null() ? kEmpty : list.get_ref<const Json::array_t&>();
}

}  // namespace winnow::llm
