#include "lint/finding.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace winnow::lint {

bool has_error(const Findings& findings) {
  return std::any_of(findings.begin(), findings.end(),
                     [](const Finding& finding) { return finding.severity == Severity::Error; });
}

bool has_code(const Findings& findings, std::string_view code) {
  return std::any_of(findings.begin(), findings.end(),
                     [&](const Finding& finding) { return finding.code == code; });
}

Json to_json(const Findings& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"code", finding.code},
                    {"severity", base::name_of(finding.severity)},
                    {"message", finding.message},
                    {"line", base::or_null(finding.line)},
                    {"remedy", finding.remedy.empty() ? Json(nullptr) : Json(finding.remedy)}});
  }
  return list;
}

std::string render(const Findings& findings) {
  std::string text;
  for (const Finding& finding : findings) {
    text += fmt::format("{} {}", base::name_of(finding.severity), finding.code);
    if (finding.line) text += fmt::format(" (line {})", *finding.line);
    text += fmt::format(": {}\n", finding.message);
    if (!finding.remedy.empty()) text += fmt::format("  To fix: {}\n", finding.remedy);
  }
  return base::printable(text);
}

}  // namespace winnow::lint
