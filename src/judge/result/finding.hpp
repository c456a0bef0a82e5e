#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.hpp"
#include "base/json_fwd.hpp"
#include "judge/result/codes.hpp"

namespace winnow::judge {

// An error rejects the candidate. A note only says how it was judged.
enum class Severity { Error, Warning, Note };
constexpr auto names(Severity) { return std::array{"error", "warning", "note"}; }

// Something that the static check or the judge has to say.
struct Finding {
  Code code{};
  Severity severity = Severity::Warning;
  std::string message;
  std::optional<int> line;  // In the candidate's file, from 1.
  std::string remedy;

  void each_field(auto&& field) {
    WINNOW_EACH(code, severity, message, line);
    field("remedy", base::NullIfEmpty{remedy});
  }
};

using Findings = std::vector<Finding>;

bool has_error(const Findings& findings);
bool has_code(const Findings& findings, Code code);

Json to_json(const Findings& findings);
// "error input_modified: ..." and so on, each ending in a newline. Safe on a terminal.
std::string render(const Findings& findings);

}  // namespace winnow::judge
