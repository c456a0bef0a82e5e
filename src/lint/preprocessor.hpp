#pragma once

#include <optional>
#include <unordered_map>

#include "lint/located_text.hpp"

namespace winnow::lint {

// Enough of C's preprocessor to see a barrier or a loop inside a macro, and to give the parser balanced code:
// drops comments and directives, keeps one branch of each conditional, and expands the macros that the
// candidate defines. Headers are not read. Macros carry over from one text to the next, as they do when a
// build joins its sources.
class Preprocessor {
 public:
  Preprocessor();
  // What a macro expands to is on the line of its use.
  LocatedText run(const LocatedText& source);
  // Where macros first grew too large or too deep to expand.
  std::optional<int> cut_at_line() const { return cut_at_line_; }

  struct Token {
    std::string_view text;  // Points into a source, which must outlive the preprocessor.
    int line = 0;
    bool spaced = false;
    bool starts_line = false;
  };
  using Tokens = std::vector<Token>;

 private:
  struct Macro {
    bool takes_arguments = false;
    std::unordered_map<std::string_view, std::size_t> parameters;
    Tokens body;
    bool expanding = false;
  };
  enum class Branch { Taken, Awaited, Over };

  void obey(const Tokens& directive, std::vector<Branch>& branches);
  void define(const Tokens& directive);
  bool holds(const Tokens& directive) const;
  void expand(const Tokens& tokens, int depth, Tokens& out);
  Tokens substitute(const Macro& macro, const std::vector<Tokens>& arguments, int line, int depth);
  bool afford(const Tokens& tokens, int line);

  std::unordered_map<std::string_view, Macro> macros_;
  std::size_t source_bytes_ = 0;
  std::size_t expanded_bytes_ = 0;
  std::optional<int> cut_at_line_;
};

}  // namespace winnow::lint
