// Python's ways to fill a template, on text that keeps its lines.
#pragma once

#include <functional>

#include "lint/located_text.hpp"

namespace winnow::lint {

// Appends the value of a field to `out`. The key is a name, or a position in decimal.
using FillField = std::function<void(std::string_view key, int line, LocatedText& out)>;

// str.format
LocatedText fill_braces(const LocatedText& pattern, const FillField& fill);
// The % operator
LocatedText fill_percents(const LocatedText& pattern, const FillField& fill);
// string.Template
LocatedText fill_dollars(const LocatedText& pattern, const FillField& fill);
// str.replace
LocatedText fill_marks(const LocatedText& pattern, const std::string& mark, const FillField& fill);

}  // namespace winnow::lint
