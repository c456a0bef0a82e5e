#include "base/words.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace winnow::base {

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text.front()) && std::ranges::all_of(text, is_word_character);
}

bool one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

bool is_among(std::string_view word, std::string_view list) {
  return std::ranges::count(split(list, ' '), word) > 0;
}

bool starts_with_any(std::string_view word, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return word.starts_with(prefix); });
}

int leading_number(std::string_view text) {
  int number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return std::max(number, 0);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string replace_all(std::string_view text, std::string_view part, std::string_view replacement) {
  std::string result;
  for (std::size_t at; (at = text.find(part)) != std::string_view::npos;
       text.remove_prefix(at + part.size())) {
    result.append(text.substr(0, at)).append(replacement);
  }
  return result.append(text);
}

}  // namespace winnow::base
