// A struct names its fields once, and json_fields.hpp maps it to JSON and back.
//
// Usually the names are the members': put WINNOW_FIELDS(a, b) after them. Where the JSON has another form,
// write `each_field(auto&& field)` by hand, and call field("name", member) or WINNOW_EACH(a, b) in it.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#define WINNOW_EACH(...) ::winnow::base::visit_named(#__VA_ARGS__, field, __VA_ARGS__)
#define WINNOW_FIELDS(...)                                                      \
  static constexpr int kFieldCount = ::winnow::base::count_names(#__VA_ARGS__); \
  void each_field(auto&& field) { WINNOW_EACH(__VA_ARGS__); }

namespace winnow::base {

constexpr int count_names(std::string_view list) {
  return 1 + static_cast<int>(std::count(list.begin(), list.end(), ','));
}

constexpr std::string_view take_name(std::string_view& list) {
  const std::string_view name = list.substr(0, list.find_first_of(", "));
  list.remove_prefix(std::min(list.find_first_not_of(", ", name.size()), list.size()));
  return name;
}

void visit_named(std::string_view list, auto& field, auto&... members) {
  (field(take_name(list), members), ...);
}

// Some of a struct's members as an object of their own: Nested{[&](auto&& field) { ... }}.
template <typename Each>
struct Nested {
  Each each;
  void each_field(auto&& field) { each(field); }
};
template <typename Each>
Nested(Each) -> Nested<Each>;

struct NullIfEmpty {
  std::string& text;
};

}  // namespace winnow::base
