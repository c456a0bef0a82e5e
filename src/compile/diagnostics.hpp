// What g++, nvcc, ptxas and the linker print, taken apart and put in the candidate's terms.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/source_text.hpp"
#include "compile/request.hpp"

namespace winnow::compile {

struct Place {
  const File* file = nullptr;  // One of the request's own. Null if there is no such place.
  int line = 0;

  std::string_view text() const;
  // The line, after those above it that seem to belong to the same statement.
  std::string statement() const;
};

struct Diagnostic {
  enum class Kind { Error, Warning, Note, Optimized, Missed };
  Kind kind;
  std::string message;
  Place place;  // For a message about a header, the candidate's line that led there.
  bool in_header = false;
  std::string details;  // The notes and the lines that follow it.
};

// Notes are folded into the diagnostic that they explain.
std::vector<Diagnostic> parse_diagnostics(std::string_view output, const Request& request);

// The line of the candidate's Python file that holds a line of its C++. 0 if none does.
int line_in_candidate(const Place& place, const base::Source& candidate);
// "candidate.py:12", or else the place in the generated source.
std::string describe(const Place& place, const base::Source& candidate);
// Safe to print, of a modest length, and spelled as in PyTorch's own headers.
std::string tidy_message(std::string_view message);

}  // namespace winnow::compile
