#include "judge/result/finding.hpp"

#include <fmt/core.h>

#include "base/json_fields.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace winnow::judge {

bool has_error(const Findings& findings) {
  return std::any_of(findings.begin(), findings.end(),
                     [](const Finding& finding) { return finding.severity == Severity::Error; });
}

bool has_code(const Findings& findings, Code code) {
  return std::any_of(findings.begin(), findings.end(),
                     [&](const Finding& finding) { return finding.code == code; });
}

Json to_json(const Findings& findings) { return base::json_of(findings); }

std::string render(const Findings& findings) {
  std::string text;
  for (const Finding& finding : findings) {
    text += fmt::format("{} {}", base::name_of(finding.severity), base::name_of(finding.code));
    if (finding.line) text += fmt::format(" (line {})", *finding.line);
    text += fmt::format(": {}\n", finding.message);
    if (!finding.remedy.empty()) text += fmt::format("  To fix: {}\n", finding.remedy);
  }
  return base::printable(text);
}

}  // namespace winnow::judge
