#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace winnow::base {

// The parts point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string_view trim(std::string_view text);

bool is_utf8(std::string_view text);
// Valid UTF-8 that shows all that it holds, in its order, on a terminal or a page. Stray bytes, and control
// characters other than newline and tab, become "\x1b" and so on. Characters that are invisible or reorder
// their neighbours become "\u202e" and so on, except where a script or an emoji needs them.
std::string printable(std::string_view text);
// The same for what dump_json wrote, in JSON's own escapes, so that it reads back unchanged.
std::string printable_json(std::string_view document);
// About `max_bytes` at most: the start and the end, with a note of how much is left out between them.
std::string shorten(std::string_view text, std::size_t max_bytes);

// Its first `max_bytes`, with each run of white space as one space.
std::string one_line(std::string_view text, std::size_t max_bytes);

// Three significant digits and a unit: "3.52 µs", "41.0 ms", "1.50 MiB".
std::string format_microseconds(double microseconds);
std::string format_bytes(double bytes);

// The choice with the smallest edit distance from `word`; empty if there are none.
std::string nearest(std::string_view word, const std::vector<std::string>& choices);
// "did you mean 'trials'?" if `word` looks like a slip for one of them, and otherwise "there are a, b, c".
std::string suggest(std::string_view word, const std::vector<std::string>& choices);

}  // namespace winnow::base
