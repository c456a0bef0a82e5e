#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace winnow::lint {

// Text that remembers, for each byte, the line of the candidate's file that it came from.
struct LocatedText {
  std::string text;
  std::vector<int> lines;

  void append(std::string_view more, int line) {
    text += more;
    lines.resize(text.size(), line);
  }

  void append(const LocatedText& other, std::size_t from, std::size_t to) {
    text.append(other.text, from, to - from);
    lines.insert(lines.end(), other.lines.data() + from, other.lines.data() + to);
  }

  void append(const LocatedText& other) { append(other, 0, other.text.size()); }

  int line_at(std::size_t offset) const {
    if (lines.empty()) return 1;
    return offset < lines.size() ? lines[offset] : lines.back();
  }
};

}  // namespace winnow::lint
