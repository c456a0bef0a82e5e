#include "lint/string_literal.hpp"

#include <algorithm>
#include <charconv>

#include "lint/syntax.hpp"

namespace winnow::lint {
namespace {

class LiteralReader {
 public:
  LiteralReader(std::string_view written, int line) : rest_(written), line_(line) {}

  std::vector<LocatedText> read() {
    std::string prefix;
    while (!rest_.empty()) {
      if (rest_[0] == '#') {
        take(rest_.find('\n'));
      } else if (at_quote()) {
        read_quoted(prefix.find_first_of("rR") != std::string::npos,
                    prefix.find_first_of("fF") != std::string::npos);
        prefix.clear();
      } else {
        prefix += take(1);
      }
    }
    return std::move(parts_);
  }

 private:
  bool at_quote() const { return rest_[0] == '"' || rest_[0] == '\''; }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    return taken;
  }

  void keep(std::size_t count) {
    const int line = line_;
    parts_.back().append(take(count), line);
  }

  void read_quoted(bool raw, bool formatted) {
    const std::string_view quote = take(starts_with_any(rest_, {R"(""")", "'''"}) ? 3 : 1);
    while (!rest_.empty() && !rest_.starts_with(quote)) {
      if (rest_[0] == '\\' && rest_.size() > 1 && rest_[1] != '{' && rest_[1] != '}') {
        raw ? keep(2) : read_escape();
      } else if (formatted && (rest_.starts_with("{{") || rest_.starts_with("}}"))) {
        take(1);
        keep(1);
      } else if (formatted && rest_[0] == '{') {
        skip_field();
      } else {
        keep(1);
      }
    }
    take(quote.size());
  }

  void read_escape() {
    constexpr std::string_view kLetters = "\\'\"abfnrtv";
    constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
    const char letter = rest_[1];
    if (const std::size_t at = kLetters.find(letter); at != std::string_view::npos) {
      parts_.back().append(kMeanings.substr(at, 1), line_);
      take(2);
    } else if (letter == '\n') {
      take(2);
    } else if (letter == 'x' || letter == 'u' || letter == 'U') {
      take(2);
      read_code(letter == 'x' ? 2 : (letter == 'u' ? 4 : 8), 16);
    } else if (letter >= '0' && letter <= '7') {
      take(1);
      read_code(3, 8);
    } else if (rest_.starts_with("\\N{")) {
      take(rest_.find('}'));
      take(1);
    } else {
      keep(2);
    }
  }

  // No rule looks at characters outside ASCII.
  void read_code(std::size_t max_digits, int radix) {
    unsigned code = 0;
    const char* end = rest_.data() + std::min(max_digits, rest_.size());
    take(std::from_chars(rest_.data(), end, code, radix).ptr - rest_.data());
    parts_.back().append(std::string(1, code < 128 ? static_cast<char>(code) : '_'), line_);
  }

  void skip_field() {
    int depth = 0;
    do {
      if (at_quote()) take(rest_.find(rest_[0], 1));
      const std::string_view c = take(1);
      depth += static_cast<int>(c == "{") - static_cast<int>(c == "}");
    } while (depth > 0 && !rest_.empty());
    parts_.emplace_back();
  }

  std::string_view rest_;
  int line_;
  std::vector<LocatedText> parts_{1};
};

}  // namespace

std::vector<LocatedText> read_string_literal(std::string_view written, int line) {
  return LiteralReader(written, line).read();
}

}  // namespace winnow::lint
