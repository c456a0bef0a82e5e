#include "lint/static_check.hpp"

#include <algorithm>
#include <tuple>

#include "lint/cuda_parser.hpp"
#include "lint/embedded_sources.hpp"
#include "lint/python_parser.hpp"
#include "lint/rules.hpp"

namespace winnow::lint {
namespace {

void note_cut(std::optional<int> line, Findings& findings) {
  if (!line || has_code(findings, "not_fully_checked")) return;
  findings.push_back(
      {"not_fully_checked", Severity::Note,
       "the code here is too large, too deeply nested or too malformed for the static check, which "
       "left some of it out",
       line, "Simplify it, if you want all of it checked."});
}

void check_native_code(const PythonModule& candidate, Findings& findings) {
  const Node* build = find_native_build(candidate);
  if (build == nullptr) return;
  if (!can_parse_cuda()) {
    findings.push_back({"not_fully_checked", Severity::Note,
                        "this copy of winnow was built without tree-sitter, so C++ and CUDA are not checked",
                        build->line, "Build winnow again as docs/static-check.md describes."});
    return;
  }
  const EmbeddedSources sources = find_embedded_sources(candidate);
  const NativeCode code(sources.texts);
  note_cut(sources.cut_at_line, findings);
  note_cut(code.cut_at_line(), findings);
  note_cut(check_barriers(code, findings), findings);
}

// A template that is filled twice gives each finding twice.
void sort_and_merge(Findings& findings) {
  const auto key = [](const Finding& finding) {
    return std::tie(finding.severity, finding.line, finding.code);
  };
  std::stable_sort(findings.begin(), findings.end(),
                   [&](const Finding& a, const Finding& b) { return key(a) < key(b); });
  findings.erase(std::unique(findings.begin(), findings.end(),
                             [&](const Finding& a, const Finding& b) { return key(a) == key(b); }),
                 findings.end());
}

}  // namespace

Findings static_check(const base::Installation& installation, const base::Source& candidate,
                      const base::Source* /*problem*/) {
  auto parsed = parse_python(installation, candidate.text);
  if (!parsed) {
    return {{"syntax_error", Severity::Error, parsed.error().message, parsed.error().line,
             "Send one complete Python file that defines ModelNew."}};
  }
  const PythonModule module(std::move(*parsed));
  Findings findings;
  note_cut(module.cut_at_line(), findings);
  check_custom_kernel(module, findings);
  check_native_code(module, findings);
  sort_and_merge(findings);
  return findings;
}

}  // namespace winnow::lint
