// Runs for other programs, and for the terminal.
#pragma once

#include <string>
#include <vector>

#include "store/run.hpp"

namespace winnow::report {

// The summary, the whole conversation as Chat Completions messages, and all that was measured.
Json trajectory_json(const store::Run& run);

// Lines of RFC 4180, with their ends. An absent figure is an empty field.
std::string csv_header();
std::string csv_line(const store::Outline& outline);
// Quoted, and with an apostrophe in front if a spreadsheet could take it for a formula.
std::string csv_text(std::string_view text);

// The table that `winnow runs` prints.
class Listing {
 public:
  Listing();
  void add(const store::Outline& outline);
  std::string text() const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace winnow::report
