// Small questions about ASCII text, for the parts that read code and the output of tools.
#pragma once

#include <charconv>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace winnow::base {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_';
}
inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
bool is_identifier(std::string_view text);
bool one_of(std::string_view word, std::initializer_list<std::string_view> choices);
// Whether `word` is one of the words in `list`, which spaces separate.
bool is_among(std::string_view word, std::string_view list);
bool starts_with_any(std::string_view word, std::initializer_list<std::string_view> prefixes);

// The number that `text` starts with, or 0.
int leading_number(std::string_view text);

// Nothing unless all of `text` is a number of that type.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::string lower_case(std::string_view text);

// `part` must not be empty.
std::string replace_all(std::string_view text, std::string_view part, std::string_view replacement);

}  // namespace winnow::base
