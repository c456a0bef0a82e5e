// Pages are Mustache templates filled from views. A view escapes text as it takes it in, and markup can only
// come out of a template, so no mistake in a template can turn a model's text into markup.
#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace winnow::report {

class Html {
 public:
  Html() = default;
  const std::string& markup() const { return markup_; }
  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }

 private:
  friend class View;
  std::string markup_;
};

// Safe in an element and in a quoted attribute. Control characters and stray bytes show as "\x1b" and so on.
std::string escape(std::string_view text);

// Empty text, markup and lists count as false in a section.
class View {
 public:
  View();
  View(View&&) noexcept;
  View& operator=(View&&) noexcept;
  ~View();

  View& set(const char* key, std::string_view text);
  View& set(const char* key, const Html& html);
  View& set(const char* key, const std::vector<View>& items);
  // A template only so that a string literal is not taken for a bool.
  template <std::same_as<bool> Bool>
  View& set(const char* key, Bool value) {
    return set(key, value ? "yes" : "");
  }

  // `source` is one of the templates in embedded.hpp.
  Html render(std::string_view source) const;

 private:
  View& set_markup(const char* key, const std::string& markup);
  struct Data;
  std::unique_ptr<Data> data_;
};

}  // namespace winnow::report
