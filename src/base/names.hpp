#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace winnow::base {

// An enum counted from 0 gets its spellings from a function beside it:
//   constexpr auto names(Colour) { return std::array{"red", "green"}; }
template <typename Enum>
constexpr const char* name_of(Enum value) {
  return names(value).at(static_cast<std::size_t>(value));
}

template <typename Enum>
std::optional<Enum> from_name(std::string_view name) {
  constexpr auto kNames = names(Enum{});
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    if (name == kNames[i]) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

template <typename Enum>
std::vector<std::string> all_names() {
  constexpr auto kNames = names(Enum{});
  return {kNames.begin(), kNames.end()};
}

}  // namespace winnow::base
