#include "compat/saved_verdict.hpp"

#include "base/errors.hpp"
#include "base/hash.hpp"
#include "base/json.hpp"

namespace winnow::compat {

std::string verdict_key(const service::ToolRequest& request) {
  return base::LabelledHash()
      .add("problem", request.problem.source.text)
      .add("kernel", request.kernel.text)
      .add("options", base::dump_json(to_json(request.options)))
      .add("winnow", base::version())
      .hex();
}

std::optional<judge::Evaluation> saved_verdict(const Json& saved) {
  try {
    judge::Evaluation evaluation = judge::evaluation_from_json(saved);
    if (!evaluation.correct() && evaluation.findings.empty()) return std::nullopt;
    if (evaluation.timing && evaluation.timing->definition == judge::Definition::Span) return std::nullopt;
    return evaluation;
  } catch (const base::UsageError&) {
    return std::nullopt;
  }
}

}  // namespace winnow::compat
