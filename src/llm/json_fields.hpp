// Settings to JSON and back from one list of their fields. `each` calls its argument with the name of, and a
// reference to, every field.
#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace winnow::llm {

template <typename T>
Json field_to_json(const T& value) {
  return value;
}

template <typename T>
Json field_to_json(const std::optional<T>& value) {
  return base::or_null(value);
}

// False if the value has another type, or does not fit.
template <typename T>
bool field_from_json(const Json& json, T& value) {
  if constexpr (std::is_same_v<T, int>) {
    if (!json.is_number_integer() || json.get<double>() != json.get<int>()) return false;
  } else if constexpr (std::is_same_v<T, double>) {
    if (!json.is_number()) return false;
  }
  try {
    value = json.template get<T>();
  } catch (const Json::type_error&) {
    return false;
  }
  return true;
}

template <typename T>
bool field_from_json(const Json& json, std::optional<T>& value) {
  value.reset();
  return json.is_null() || field_from_json(json, value.emplace());
}

template <typename Each>
Json write_fields(const Each& each) {
  Json json = Json::object();
  each([&json](const char* name, const auto& value) { json[name] = field_to_json(value); });
  return json;
}

// Throws UsageError for an unknown key or a wrong type.
template <typename Each>
void read_fields(const Json& json, const Each& each) {
  if (!json.is_object())
    throw base::UsageError("expected an object, not " + base::shorten(base::dump_json(json), 80));
  std::vector<std::string> known;
  each([&](const char* name, auto& value) {
    known.emplace_back(name);
    if (json.contains(name) && !field_from_json(json[name], value)) {
      throw base::UsageError("'" + known.back() + "' cannot be " +
                             base::shorten(base::dump_json(json[name]), 80));
    }
  });
  for (const auto& item : json.items()) {
    if (std::find(known.begin(), known.end(), item.key()) != known.end()) continue;
    const std::string key = base::shorten(item.key(), 80);
    throw base::UsageError("there is no key '" + key + "'; did you mean '" + base::nearest(key, known) +
                           "'?");
  }
}

// Throws a UsageError that names the option.
template <typename T>
void require_positive(const char* option, const std::optional<T>& value) {
  if (value && !(*value > 0 && *value < 1e15))
    throw base::UsageError(std::string(option) + " must be above 0");
}

}  // namespace winnow::llm
