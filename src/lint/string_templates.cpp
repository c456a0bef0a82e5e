#include "lint/string_templates.hpp"

#include <algorithm>
#include <cstring>

#include "lint/syntax.hpp"

namespace winnow::lint {
namespace {

struct TemplateField {
  std::string_view key;  // Empty: the next position.
  std::size_t length = 0;
};

// The text from `from` up to the first of `stops`, or to the end.
std::string_view text_until(std::string_view text, std::size_t from, std::string_view stops) {
  const std::string_view tail = text.substr(std::min(from, text.size()));
  return tail.substr(0, tail.find_first_of(stops));
}

// The first of `signs` opens a field, which `read_field` measures. Any of them stands for itself when
// doubled.
LocatedText fill_fields(const LocatedText& pattern, std::string_view signs, const FillField& fill,
                        TemplateField (*read_field)(std::string_view)) {
  LocatedText out;
  int position = 0;
  for (std::size_t at = 0; at < pattern.text.size();) {
    const std::string_view rest = std::string_view(pattern.text).substr(at);
    const bool doubled = rest.size() > 1 && rest[0] == rest[1] && contains(signs, rest.substr(0, 1));
    if (rest[0] == signs[0] && !doubled) {
      const TemplateField field = read_field(rest);
      fill(field.key.empty() ? std::to_string(position++) : std::string(field.key), pattern.lines[at], out);
      at += field.length;
    } else {
      out.append(pattern, at, at + 1);
      at += doubled ? 2 : 1;
    }
  }
  return out;
}

}  // namespace

LocatedText fill_braces(const LocatedText& pattern, const FillField& fill) {
  return fill_fields(pattern, "{}", fill, [](std::string_view rest) {
    return TemplateField{text_until(rest, 1, "}:!"), text_until(rest, 0, "}").size() + 1};
  });
}

LocatedText fill_percents(const LocatedText& pattern, const FillField& fill) {
  return fill_fields(pattern, "%", fill, [](std::string_view rest) {
    const std::string_view key = rest.starts_with("%(") ? text_until(rest, 2, ")") : "";
    const std::size_t flags = key.empty() ? 1 : key.size() + 3;
    return TemplateField{key, flags + text_until(rest, flags, "diouxXeEfFgGcrsa").size() + 1};
  });
}

LocatedText fill_dollars(const LocatedText& pattern, const FillField& fill) {
  return fill_fields(pattern, "$", fill, [](std::string_view rest) {
    if (rest.starts_with("${")) {
      const std::string_view key = text_until(rest, 2, "}");
      return TemplateField{key, key.size() + 3};
    }
    const std::size_t end = std::find_if_not(rest.begin() + 1, rest.end(), is_word_character) - rest.begin();
    return TemplateField{rest.substr(1, end - 1), end};
  });
}

LocatedText fill_marks(const LocatedText& pattern, const std::string& mark, const FillField& fill) {
  LocatedText out;
  const char* text = pattern.text.data();
  std::size_t done = 0;
  while (!mark.empty()) {
    // Unlike std::string::find, memmem is linear whatever the mark.
    const void* found = memmem(text + done, pattern.text.size() - done, mark.data(), mark.size());
    if (found == nullptr) break;
    const std::size_t at = static_cast<const char*>(found) - text;
    out.append(pattern, done, at);
    fill(mark, pattern.lines[at], out);
    done = at + mark.size();
  }
  out.append(pattern, done, pattern.text.size());
  return out;
}

}  // namespace winnow::lint
