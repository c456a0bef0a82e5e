// The one mapping between structs and JSON. See fields.hpp for how a struct takes part.
//
// A field may be another such struct, a number, a string, a path, an enum with names, Json itself, an
// optional, a list, a tuple, or a map by strings. A type with `json_value()` stands for what that gives, and
// one with `check_fields()` is asked after reading, and may throw FieldError.
#pragma once

#include <filesystem>
#include <map>
#include <tuple>
#include <utility>

#include "base/errors.hpp"
#include "base/fields.hpp"
#include "base/json.hpp"
#include "base/names.hpp"

namespace winnow::base {

struct FieldError : UsageError {
  using UsageError::UsageError;
};

enum class Reading {
  Message,   // Every key must be there, unless it is an optional's, and no other.
  Settings,  // A key that is missing or null keeps the default. An unknown one is refused.
  Record,    // The same, but unknown keys are passed over: another release may have written it.
};

// Where a value stands, for messages.
struct FieldPlace {
  Reading reading;
  std::string_view name;
  const char* noun = "key";

  FieldPlace at(std::string_view key) const { return {reading, key, noun}; }
  void require(bool holds, std::string_view what, const Json& value) const;
  [[noreturn]] void refuse_choice(const std::vector<std::string>& choices, const Json& value) const;
  // Null if the field is to stay as it is.
  const Json* find(const Json& object, std::string_view key, bool optional) const;
  void refuse_others(const Json& object, const std::vector<std::string_view>& known) const;
};

template <typename T>
concept HasFields = requires {
  &T::template each_field<int>;
};
template <typename T>
concept IsOptional = std::is_same_v<T, std::optional<typename T::value_type>>;
template <typename T>
concept IsText = std::is_same_v<T, std::string> || std::is_same_v<T, std::filesystem::path>;
template <typename T>
concept IsTuple = requires {
  std::tuple_size<T>::value;
};
template <typename T>
concept IsMap = requires {
  typename T::mapped_type;
};
template <typename T>
concept IsPlain = std::is_arithmetic_v<T> || IsText<T> || std::is_same_v<T, Json>;

template <typename T>
Json json_of(const T& constant) {
  auto& value = const_cast<T&>(constant);  // One list of fields serves both ways. Nothing is written here.
  if constexpr (IsPlain<T>) {
    return constant;
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (std::is_same_v<T, NullIfEmpty>) {
    return value.text.empty() ? Json() : Json(value.text);
  } else if constexpr (requires { value.json_value(); }) {
    return json_of(value.json_value());
  } else if constexpr (IsOptional<T>) {
    return value ? json_of(*value) : Json();
  } else if constexpr (HasFields<T> || IsMap<T>) {
    Json object = Json::object();
    const auto add = [&](std::string_view name, const auto& member) {
      object[std::string(name)] = json_of(member);
    };
    if constexpr (IsMap<T>) {
      for (const auto& [key, member] : value) add(key, member);
    } else {
      value.each_field(add);
    }
    return object;
  } else if constexpr (IsTuple<T>) {
    Json list = Json::array();
    std::apply([&](const auto&... item) { (list.push_back(json_of(item)), ...); }, value);
    return list;
  } else {
    Json list = Json::array();
    for (const auto& item : constant) list.push_back(json_of(item));
    return list;
  }
}

template <typename T>
void read_json(const Json& json, T& value, const FieldPlace& place) {
  if constexpr (std::is_same_v<T, Json>) {
    value = json;
  } else if constexpr (std::is_same_v<T, bool>) {
    place.require(json.is_boolean(), "true or false", json);
    value = json.get<bool>();
  } else if constexpr (std::is_integral_v<T>) {
    const bool fits = json.is_number_unsigned()
                          ? std::in_range<T>(json.get<std::uint64_t>())
                          : json.is_number_integer() && std::in_range<T>(json.get<std::int64_t>());
    place.require(fits, std::is_signed_v<T> ? "a whole number" : "a whole number, not negative", json);
    value = json.get<T>();
  } else if constexpr (std::is_floating_point_v<T>) {
    place.require(json.is_number(), "a number", json);
    value = json.get<T>();
  } else if constexpr (IsText<T>) {
    place.require(json.is_string(), "a string", json);
    value = json.get<std::string>();
  } else if constexpr (std::is_enum_v<T>) {
    const auto named = json.is_string() ? from_name<T>(json.get<std::string>()) : std::nullopt;
    if (!named) place.refuse_choice(all_names<T>(), json);
    value = *named;
  } else if constexpr (std::is_same_v<T, NullIfEmpty>) {
    if (!json.is_null()) read_json(json, value.text, place);
  } else if constexpr (requires { value.json_value(); }) {
    read_json(json, value.json_value(), place);
  } else if constexpr (IsOptional<T>) {
    value.reset();
    if (!json.is_null()) read_json(json, value.emplace(), place);
  } else if constexpr (HasFields<T>) {
    place.require(json.is_object(), "an object", json);
    std::vector<std::string_view> known;
    value.each_field([&]<typename Member>(std::string_view name, Member&& member) {
      known.push_back(name);
      const Json* found = place.find(json, name, IsOptional<std::remove_cvref_t<Member>>);
      if (found != nullptr) read_json(*found, member, place.at(name));
    });
    place.refuse_others(json, known);
    if constexpr (requires { value.check_fields(); }) value.check_fields();
  } else if constexpr (IsMap<T>) {
    place.require(json.is_object(), "an object", json);
    for (const auto& item : json.items()) read_json(item.value(), value[item.key()], place);
  } else if constexpr (IsTuple<T>) {
    place.require(json.is_array() && json.size() == std::tuple_size_v<T>, "a list of another length", json);
    std::size_t index = 0;
    std::apply([&](auto&... item) { (read_json(json[index++], item, place), ...); }, value);
  } else {
    place.require(json.is_array(), "a list", json);
    value.clear();
    for (const Json& element : json) {
      typename T::value_type item{};
      read_json(element, item, place);
      value.push_back(std::move(item));
    }
  }
}

// Throws a FieldError that names the key. `name` is for the whole, and `noun` for an unknown key.
template <typename T>
T from_json(const Json& json, Reading reading, std::string_view name = "it", const char* noun = "key") {
  T value{};
  read_json(json, value, {reading, name, noun});
  return value;
}

}  // namespace winnow::base
