#include "compat/exec_result.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/json_fields.hpp"

namespace winnow::compat {
namespace {

using judge::Evaluation;
using judge::Verdict;

constexpr double kUnset = -1.0;

Json where_it_ran(const Evaluation& evaluation) {
  const Json environment = base::json_of(evaluation.environment);
  return {{"hardware", environment["device_name"]}, {"device", environment["device"]}};
}

Json runtime_stats(const measure::Summary& microseconds, const Evaluation& evaluation) {
  Json stats = base::json_of(judge::HarnessTimes{microseconds.mean / 1e3, microseconds.std / 1e3,
                                                 microseconds.min / 1e3, microseconds.max / 1e3,
                                                 static_cast<int>(microseconds.samples)});
  stats.update(where_it_ran(evaluation));
  return stats;
}

// Scripts tell failures apart by which of these keys there is.
std::string failure_key(Verdict verdict) {
  if (verdict == Verdict::BuildError) return "compilation_error";
  return verdict == Verdict::Incorrect ? "correctness_issue" : "runtime_error";
}

// Scripts show this text to a model. A compiler's or an exception's message has its line in it already.
std::string message_with_line(const judge::Finding& rejection) {
  const bool adds_line =
      rejection.line && rejection.message.find(fmt::format(":{}:", *rejection.line)) == std::string::npos;
  return adds_line ? fmt::format("line {}: {}", *rejection.line, rejection.message) : rejection.message;
}

Json metadata(const Evaluation& evaluation) {
  Json data = where_it_ran(evaluation);
  if (evaluation.planned_trials != 0)
    data["correctness_trials"] =
        fmt::format("({} / {})", evaluation.passed_trials(), evaluation.planned_trials);
  if (!evaluation.correct()) {
    const judge::Finding& rejection = evaluation.findings.at(0);
    data[failure_key(evaluation.verdict)] = message_with_line(rejection);
    data[failure_key(evaluation.verdict) + "_name"] = base::name_of(rejection.code);
  }
  data["winnow"] = judge::to_json(evaluation);
  return data;
}

Json memory_stats(const judge::PeakMemory& memory) {
  constexpr double kMiB = 1 << 20;
  const auto candidate = static_cast<double>(memory.candidate_bytes);
  const auto reference = static_cast<double>(memory.reference_bytes);
  return {{"peak_memory_bytes", memory.candidate_bytes},
          {"peak_memory_mb", candidate / kMiB},
          {"ref_peak_memory_bytes", memory.reference_bytes},
          {"ref_peak_memory_mb", reference / kMiB},
          {"memory_ratio", reference > 0 ? Json(candidate / reference) : Json(nullptr)}};
}

void add_measurements(Json& result, const Evaluation& evaluation, Clock clock) {
  const judge::Timing& timing = *evaluation.timing;
  for (const auto& [field, times] :
       {std::pair{"runtime", timing.candidate}, {"ref_runtime", timing.reference}}) {
    const Json stats = runtime_stats(clock == Clock::Host ? times.host : times.span, evaluation);
    result[field] = stats.at("mean");
    result[std::string(field) + "_stats"] = stats;
  }
  if (evaluation.memory) result["memory_stats"] = memory_stats(*evaluation.memory);
  if (evaluation.sol) result["sol_stats"] = {{"sol_score", *evaluation.sol}};
}

// The errors cover the problem's own draws alone, so they say nothing of a rejection on another.
bool is_wrong_on_own_draw(const Evaluation& evaluation) {
  const std::vector<judge::Trial>& trials = evaluation.trials;
  return !trials.empty() && !trials.back().passed && trials.back().draw.starts_with("own") &&
         judge::has_code(evaluation.findings, judge::Code::WrongOutput);
}

void add_errors(Json& result, const Evaluation& evaluation) {
  const judge::Errors& errors = *evaluation.errors;
  result["numerical_precision"] = {{"max_abs_error", errors.max_abs},
                                   {"mean_abs_error", errors.mean_abs},
                                   {"max_rel_error", errors.max_rel}};
  if (!is_wrong_on_own_draw(evaluation)) return;
  // KernelBench has a string for each failed trial. winnow stops at the first.
  for (const auto& [key, error] :
       {std::pair{"max_difference", errors.max_abs}, {"avg_difference", errors.mean_abs}}) {
    if (std::isfinite(error)) result["metadata"][key] = Json::array({fmt::format("{:.6f}", error)});
  }
}

}  // namespace

Json exec_result(const Evaluation& evaluation, Clock clock) {
  Json result{{"compiled", evaluation.verdict != Verdict::BuildError},
              {"correctness", evaluation.correct()},
              {"metadata", metadata(evaluation)},
              {"runtime", kUnset},
              {"runtime_stats", Json::object()},
              {"ref_runtime", kUnset},
              {"ref_runtime_stats", Json::object()}};
  if (evaluation.timing) add_measurements(result, evaluation, clock);
  if (evaluation.errors) add_errors(result, evaluation);
  return result;
}

std::string exec_result_text(const std::string& request) {
  const Json parsed = Json::parse(request);
  const Clock clock = parsed.at("host_time").get<bool>() ? Clock::Host : Clock::Device;
  return base::dump_json(exec_result(judge::evaluation_from_json(parsed.at("evaluation")), clock));
}

}  // namespace winnow::compat
