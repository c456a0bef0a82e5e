#pragma once

#include <string>
#include <string_view>

#include "base/fields.hpp"
#include "base/files.hpp"

namespace winnow::base {

inline constexpr std::size_t kMaxSourceBytes = std::size_t{4} << 20;

// A Python file, as UTF-8 with LF line ends.
struct Source {
  std::string name;  // For messages and tracebacks: the path that the user gave, or "candidate.py".
  std::string text;
  std::string folder = {};  // Absolute, if the text came from a file. A problem's data lies there.
  WINNOW_FIELDS(name, text, folder)
};

// With the folder filled in, if it is missing and the name is a file's path.
Source located(Source source);

// Undoes the ways in which editors save text: a byte-order mark, UTF-16, CRLF or CR, and the encoding that a
// Python coding line names. Throws a UsageError that starts with `name`.
std::string decode_text(std::string_view name, std::string_view bytes);

}  // namespace winnow::base
