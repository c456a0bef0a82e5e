#pragma once

#include <string_view>
#include <vector>

namespace winnow::report {

struct DiffLine {
  enum class Kind { Same, Removed, Added };
  Kind kind = Kind::Same;
  std::size_t number = 0;  // From 1: in the old text if removed, and else in the new.
  std::string_view text;
};

// Every line of both texts, which they point into. The shortest such list, unless more than 2,000 lines lie
// between the first change and the last: those are then given as replaced, to keep the time linear.
std::vector<DiffLine> diff_lines(std::string_view before, std::string_view after);

// Without the empty one after a final newline.
std::vector<std::string_view> lines_of(std::string_view text);

}  // namespace winnow::report
