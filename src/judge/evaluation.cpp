#include "judge/evaluation.hpp"

#include <algorithm>
#include <cmath>

#include "base/json.hpp"
#include "base/names.hpp"
#include "compare/rule.hpp"
#include "judge/judge.hpp"

namespace winnow::judge {
namespace {

Json text_or_null(const std::string& text) { return text.empty() ? Json(nullptr) : Json(text); }

Json summary_json(const measure::Summary& summary) {
  return {{"mean", summary.mean},       {"median", summary.median}, {"std", summary.std},
          {"samples", summary.samples}, {"min", summary.min},       {"max", summary.max}};
}

Json part_json(const Timing& timing) {
  return {{"timer", timing.timer},
          {"cache", timing.cache},
          {"baseline", timing.baseline},
          {"inputs", timing.inputs},
          {"candidate_us", summary_json(timing.candidate.span)},
          {"reference_us", summary_json(timing.reference.span)},
          {"candidate_kernel_us", summary_json(timing.candidate.kernel)},
          {"reference_kernel_us", summary_json(timing.reference.kernel)},
          {"candidate_host_us", summary_json(timing.candidate.host)},
          {"reference_host_us", summary_json(timing.reference.host)},
          {"speedup", timing.speedup.value},
          {"speedup_ci", {timing.speedup.low, timing.speedup.high}},
          {"outcome", base::name_of(timing.outcome)},
          {"eager_us", base::or_null(timing.eager_us)},
          {"compile_us", base::or_null(timing.compile_us)},
          {"candidate_joules", base::or_null(timing.candidate_joules)},
          {"reference_joules", base::or_null(timing.reference_joules)}};
}

Json part_json(const Errors& errors) {
  const bool bounded = errors.allowance_used < compare::kBoundlessExcess;
  return {{"max_abs", errors.max_abs},
          {"mean_abs", errors.mean_abs},
          {"max_rel", errors.max_rel},
          {"allowance_used", bounded ? Json(errors.allowance_used) : Json(nullptr)}};
}

Json part_json(const PeakMemory& memory) {
  return {{"candidate_bytes", memory.candidate_bytes},
          {"reference_bytes", memory.reference_bytes},
          {"method", memory.method}};
}

Json part_json(const Work& work) {
  return {{"bytes", work.bytes},
          {"output_bytes", work.output_bytes},
          {"matrix_flops", work.matrix_flops},
          {"element_operations", work.element_operations},
          {"dtype", text_or_null(work.dtype)}};
}

Json part_json(const Generality& generality) {
  Json tried = Json::array();
  for (const OtherShape& shape : generality.tried) {
    tried.push_back({{"sizes", to_json(shape.sizes)},
                     {"inputs", text_or_null(shape.inputs)},
                     {"verdict", base::name_of(shape.verdict)},
                     {"reason", text_or_null(shape.reason)}});
  }
  return {{"outcome", generality.general ? "general" : "specialised"}, {"tried", tried}};
}

Json times_json(const std::optional<HarnessTimes>& times) {
  if (!times) return nullptr;
  return {{"mean", times->mean},
          {"std", times->std},
          {"min", times->min},
          {"max", times->max},
          {"num_trials", times->num_trials}};
}

Json part_json(const HarnessResult& result) {
  return {{"compiled", result.compiled},
          {"correctness", result.correctness},
          {"reason", text_or_null(result.reason)},
          {"trials", {{"passed", result.passed_trials}, {"total", result.trials}}},
          {"max_difference", base::or_null(result.max_difference)},
          {"timer", text_or_null(result.timer)},
          {"runtime_ms", times_json(result.runtime)},
          {"ref_runtime_ms", times_json(result.ref_runtime)}};
}

template <typename Part>
Json part_json(const std::optional<Part>& part) {
  return part ? part_json(*part) : Json(nullptr);
}

Json shapes_json(const Evaluation& evaluation) {
  if (evaluation.shapes.empty() || !evaluation.timing) return nullptr;
  Json each = Json::array();
  for (const ShapeTiming& shape : evaluation.shapes) {
    each.push_back({{"inputs", shape.inputs},
                    {"candidate_us", shape.candidate_us},
                    {"reference_us", shape.reference_us},
                    {"speedup", shape.speedup.value},
                    {"speedup_ci", {shape.speedup.low, shape.speedup.high}},
                    {"outcome", base::name_of(shape.outcome)}});
  }
  return {{"worst_speedup", evaluation.timing->speedup.value},
          {"mean_speedup", evaluation.mean_speedup()},
          {"each", each}};
}

Json trials_json(const Evaluation& evaluation) {
  Json draws = Json::array();
  for (const Trial& trial : evaluation.trials) {
    draws.push_back(
        {{"draw", trial.draw}, {"seed", trial.seed}, {"inputs", trial.inputs}, {"passed", trial.passed}});
  }
  return {{"passed", evaluation.passed_trials()}, {"total", evaluation.planned_trials}, {"draws", draws}};
}

}  // namespace

int exit_status(Verdict verdict) {
  if (verdict == Verdict::Correct) return 0;
  if (verdict == Verdict::ProblemError) return 2;
  return verdict == Verdict::InfrastructureError ? 3 : 1;
}

int Evaluation::passed_trials() const {
  return static_cast<int>(
      std::count_if(trials.begin(), trials.end(), [](const Trial& trial) { return trial.passed; }));
}

double Evaluation::mean_speedup() const {
  double logarithms = 0;
  for (const ShapeTiming& shape : shapes) logarithms += std::log(shape.speedup.value);
  return std::exp(logarithms / static_cast<double>(shapes.size()));
}

Json to_json(const std::vector<SizeChange>& sizes) {
  Json changes = Json::array();
  for (const SizeChange& size : sizes)
    changes.push_back({{"name", size.name}, {"from", size.from}, {"to", size.to}});
  return changes;
}

Json to_json(const Evaluation& evaluation) {
  const BuildSummary& build = evaluation.build;
  const Environment& environment = evaluation.environment;
  return {{"verdict", base::name_of(evaluation.verdict)},
          {"findings", lint::to_json(evaluation.findings)},
          {"kernel_share", base::or_null(evaluation.kernel_share)},
          {"sol", base::or_null(evaluation.sol)},
          {"build",
           {{"path", base::name_of(build.path)},
            {"cached", build.cached},
            {"seconds", build.seconds},
            {"fallback_reason", text_or_null(build.fallback_reason)}}},
          {"timing", part_json(evaluation.timing)},
          {"trials", trials_json(evaluation)},
          {"errors", part_json(evaluation.errors)},
          {"memory", part_json(evaluation.memory)},
          {"work", part_json(evaluation.work)},
          {"seed", evaluation.seed},
          {"mode", evaluation.mode},
          {"judged", evaluation.backward ? "forward and backward" : "forward"},
          {"ranks", evaluation.ranks},
          {"shapes", shapes_json(evaluation)},
          {"sizes", to_json(evaluation.sizes)},
          {"comparable", evaluation.sizes.empty()},
          {"other_shapes", part_json(evaluation.other_shapes)},
          {"kernelbench", part_json(evaluation.kernelbench)},
          {"precision", text_or_null(evaluation.precision)},
          {"loosened", evaluation.loosened},
          {"sandbox", {{"missing", evaluation.missing_sandbox_layers}}},
          {"output", evaluation.output},
          {"environment",
           {{"device", text_or_null(environment.device)},
            {"device_name", text_or_null(environment.device_name)},
            {"driver", text_or_null(environment.driver)},
            {"torch", text_or_null(environment.torch)},
            {"winnow", base::version()}}},
          {"seconds", evaluation.seconds}};
}

Json to_json(const ProblemReport& report) {
  return {{"verdict", report.failure ? base::name_of(*report.failure) : "usable"},
          {"findings", lint::to_json(report.findings)},
          {"inputs", report.inputs},
          {"outputs", report.outputs},
          {"timed_inputs", text_or_null(report.timed_inputs)},
          {"sizes", to_json(report.sizes)}};
}

}  // namespace winnow::judge
