#include "store/run.hpp"

namespace winnow::store {
namespace {

template <typename T>
void add_if_known(std::optional<T>& sum, const std::optional<T>& part) {
  if (part) sum = sum.value_or(0) + *part;
}

Json summarise(const Run& run, const Totals& totals) {
  Json summary;
  summary["id"] = run.id;
  summary["name"] = run.name;
  summary["cell"] = run.cell;
  summary["problem"] = run.problem;
  summary["problem_path"] = run.problem_path;
  summary["level"] = base::or_null(run.level);
  summary["variant"] = base::or_null(run.variant);
  summary["model"] = run.model;
  summary["scripted"] = run.scripted;
  summary["backend"] = run.backend;
  summary["precision"] = run.precision;
  summary["outcome"] = run.outcome;
  summary["finished"] = run.finished;
  summary["ending"] = run.ending;
  summary["error"] = run.error.empty() ? Json() : Json(run.error);
  summary["turns"] = totals.turns;
  summary["max_turns"] = run.max_turns;
  summary["tool_calls"] = totals.tool_calls;
  summary["tokens"] = to_json(totals.tokens);
  summary["cost_usd"] = base::or_null(totals.cost_usd);
  summary["started"] = run.started;
  summary["seconds"] = run.seconds;
  summary["truncated"] = run.truncated;
  summary["auto_submitted"] = run.auto_submitted;
  summary["kernel_code"] = run.kernel_code.empty() ? Json() : Json(run.kernel_code);
  for (const char* key : {"timing", "sol", "findings", "seed", "environment"}) {
    const auto found = run.evaluation.find(key);
    summary[key] = found != run.evaluation.end() ? *found : Json();
  }
  return summary;
}

}  // namespace

Totals totals_of(const Run& run) {
  Totals totals;
  for (const Turn& turn : run.turns) {
    ++totals.turns;
    totals.tool_calls += static_cast<int>(turn.calls.size());
    add_if_known(totals.tokens.input, turn.tokens.input);
    add_if_known(totals.tokens.output, turn.tokens.output);
    add_if_known(totals.tokens.cached, turn.tokens.cached);
    add_if_known(totals.tokens.reasoning, turn.tokens.reasoning);
    add_if_known(totals.cost_usd, turn.cost_usd);
  }
  return totals;
}

Json to_json(const Tokens& tokens) {
  return {{"input", base::or_null(tokens.input)},
          {"output", base::or_null(tokens.output)},
          {"cached", base::or_null(tokens.cached)},
          {"reasoning", base::or_null(tokens.reasoning)}};
}

Json summary_json(const Run& run) { return summarise(run, totals_of(run)); }
Json summary_json(const Outline& outline) { return summarise(outline.run, outline.totals); }

}  // namespace winnow::store
