#pragma once

#include "lint/located_text.hpp"

namespace winnow::lint {

// Reads one or more adjacent Python string literals as they were written, starting on `line`. Python's own
// tree has the value, but not which of its newlines were escapes. Gives the text before, between and after
// the fields of f-strings: one part if there are none.
std::vector<LocatedText> read_string_literal(std::string_view written, int line);

}  // namespace winnow::lint
