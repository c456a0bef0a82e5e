// Test sources say what they expect: "@code" in a comment marks each line that must get that finding.
#pragma once

#include <gmock/gmock.h>

#include "base/names.hpp"
#include "base/text.hpp"
#include "lint/static_check.hpp"

namespace winnow::lint {

inline Findings check(const std::string& candidate, const std::string& problem = "") {
  const base::Source problem_source{"problem.py", problem};
  return static_check({WINNOW_PYTHON, WINNOW_PACKAGE_DIR}, {"candidate.py", candidate},
                      problem.empty() ? nullptr : &problem_source);
}

inline std::vector<int> lines_of(const Findings& findings, std::string_view code, Severity severity) {
  std::vector<int> lines;
  for (const Finding& finding : findings) {
    if (base::name_of(finding.code) == code && finding.severity == severity)
      lines.push_back(finding.line.value_or(0));
  }
  return lines;
}

// "@code" expects a warning, "@!code" an error and "@?code" a note. No other line may get that code.
inline void expect_marked(const std::string& code, const std::string& candidate,
                          const std::string& problem = "") {
  const Findings findings = check(candidate, problem);
  SCOPED_TRACE(candidate + "\n" + render(findings));
  EXPECT_FALSE(has_code(findings, Code::SyntaxError));
  EXPECT_FALSE(has_code(findings, Code::NotFullyChecked));
  for (const auto& [mark, severity] :
       {std::pair{"@", Severity::Warning}, {"@!", Severity::Error}, {"@?", Severity::Note}}) {
    std::vector<int> marked;
    int number = 0;
    for (const std::string_view line : base::split(candidate, '\n')) {
      ++number;
      if (line.find(mark + code) != std::string_view::npos) marked.push_back(number);
    }
    EXPECT_EQ(lines_of(findings, code, severity), marked);
  }
  for (const Finding& finding : findings) EXPECT_NE(finding.remedy, "");
}

inline std::string candidate_with(const std::string& cuda) {
  return "import torch\nfrom torch.utils.cpp_extension import load_inline\nSOURCE = r'''" + cuda +
         "'''\next = load_inline('ext', '', SOURCE)\n"
         "class ModelNew(torch.nn.Module):\n    def forward(self, x):\n        return ext.run(x)\n";
}

inline std::string kernel_with(const std::string& body) {
  return "\n__global__ void k(const float* x, const int* p, float* out, int n) {\n"
         "  __shared__ float s[256];\n  int tid = threadIdx.x;\n" +
         body + "\n}\n";
}

}  // namespace winnow::lint
