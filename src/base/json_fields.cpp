#include "base/json_fields.hpp"

#include "base/text.hpp"

namespace winnow::base {
namespace {

constexpr std::size_t kLongestQuote = 80;

FieldError misfit(std::string_view name, std::string_view what, const Json& value) {
  return FieldError("{} must be {}, not {}", name, what, shorten(dump_json(value), kLongestQuote));
}

}  // namespace

void FieldPlace::require(bool holds, std::string_view what, const Json& value) const {
  if (!holds) throw misfit(name, what, value);
}

void FieldPlace::refuse_choice(const std::vector<std::string>& choices, const Json& value) const {
  throw misfit(name, "one of " + join(choices, ", "), value);
}

const Json* FieldPlace::find(const Json& object, std::string_view key, bool optional) const {
  const auto found = object.find(std::string(key));
  const bool required = reading == Reading::Message && !optional;
  if (found != object.end()) return required || optional || !found->is_null() ? &*found : nullptr;
  if (required) throw FieldError("{} has no {}", name, key);
  return nullptr;
}

void FieldPlace::refuse_others(const Json& object, const std::vector<std::string_view>& known) const {
  if (reading == Reading::Record) return;
  for (const auto& item : object.items()) {
    if (std::ranges::find(known, item.key()) != known.end()) continue;
    const std::string key = shorten(item.key(), kLongestQuote);
    throw FieldError("there is no {} '{}'; {}", noun, key, suggest(key, {known.begin(), known.end()}));
  }
}

}  // namespace winnow::base
