#include "judge/measurements.hpp"

#include "judge/result/least_time.hpp"
#include "judge/stages/correctness.hpp"

namespace winnow::judge {
namespace {

void find_speed_of_light(Evaluation& evaluation, const device::Specs& device, CeilingCache& cache,
                         SandboxedWorker& trusted) {
  const Timing& timing = *evaluation.timing;
  const auto failed = failure_of([&] {
    const auto ceilings = cache.complete(device, matrix_units(*evaluation.work), trusted);
    evaluation.sol = least_time(*evaluation.work, timing, ceilings).sol(timing.candidate.span.median);
  });
  if (failed)
    evaluation.findings.push_back(
        note(Code::NoSol, "the device's ceilings could not be measured: " + failed->finding.message));
}

// A kernel for decoding may well leave prompts to PyTorch. Weights then say what that is worth.
bool needs_own_kernel(const DrawPlan& plan) {
  const std::vector<double>& weights = plan.facts.input_weights;
  return weights.empty() || std::ranges::max_element(weights) - weights.begin() == plan.input_set;
}

void measure_shape(Evaluation& evaluation, const Timers& timers, LoadedCandidate& candidate,
                   const DrawPlan& plan, std::uint64_t peak_bytes) {
  const auto& [problem, ceilings, baseline, age, effort] = timers;
  const device::Specs& device = problem.device();
  evaluation.memory = {peak_bytes, problem.warm_opponents(candidate.options(), plan),
                       device.gpu ? "PyTorch's CUDA allocator" : "the tensors that operators return"};
  if (effort == Effort::Full) draw_ahead(problem.reference(), plan, candidate.options());
  // Where evaluations are quick, a wait for others to gather would be most of one.
  auto [held, lock, opponents] = problem.enter_arena(candidate, plan, age.seconds() / 4);
  if (baseline != nullptr) opponents.push_back({baseline->model(), baseline->source().name});
  const Timed timed = time(candidate, plan, opponents, *held, effort);
  evaluation.timing = timed.timing;
  add_new_findings(timed.findings, evaluation.findings);
  if (evaluation.kernel_share) {
    evaluation.kernel_share = own_share(evaluation.activities, evaluation.timing->candidate.kernel.median);
    if (needs_own_kernel(plan)) judge_kernel_share(evaluation.kernel_share, candidate.options());
  }
  // The ceilings know nothing of the links between ranks.
  if (device.ranks.empty())
    find_speed_of_light(evaluation, device, ceilings, opponents.front().model.worker());

  // On a GPU they may keep about as much as their contexts take, which spares the next timing a tenth.
  const std::uint64_t kept_bytes = device.gpu ? device.memory_bytes / 128 : std::uint64_t{64} << 20;
  if (opponents.front().model.exchange_bytes() + evaluation.memory->reference_bytes < kept_bytes) return;
  for (const Opponent& opponent : opponents) opponent.model.rest();
}

ShapeTiming shape_timing(const Timing& timing) {
  return {timing.inputs,
          timing.candidate.span.median,
          timing.reference.span.median,
          timing.speedup,
          timing.outcome,
          timing.loop};
}

void adopt_figures(Evaluation& from, Evaluation& to) {
  to.timing = std::move(from.timing);
  to.kernel_share = from.kernel_share;
  to.sol = from.sol;
  to.memory = std::move(from.memory);
  to.work = std::move(from.work);
  to.activities = std::move(from.activities);
}

}  // namespace

std::uint64_t trace_into(Evaluation& evaluation, LoadedCandidate& candidate, const DrawPlan& plan) {
  Traced traced = trace(candidate, plan);
  evaluation.activities = std::move(traced.activities);
  evaluation.kernel_share = traced.kernel_share;
  add_new_findings(traced.findings, evaluation.findings);
  if (needs_own_kernel(plan))
    add_new_findings(judge_kernel_share(traced.kernel_share, candidate.options()), evaluation.findings);
  return traced.peak_bytes;
}

void measure_into(Evaluation& evaluation, const Timers& timers, LoadedCandidate& candidate,
                  const DrawPlan& plan, std::uint64_t peak_bytes) {
  measure_shape(evaluation, timers, candidate, plan, peak_bytes);
  if (plan.other_shapes.empty() || !plan.other_shapes.front().is_timed()) return;
  std::vector<ShapeTiming> each{shape_timing(*evaluation.timing)};
  std::vector<Evaluation> parts;
  for (const DrawPlan& other : plan.other_shapes) {
    if (!other.is_timed()) break;
    Evaluation& part = parts.emplace_back(Evaluation{.work = other.work(Tolerance(candidate.options()))});
    measure_shape(part, timers, candidate, other, trace_into(part, candidate, other));
    add_new_findings(part.findings, evaluation.findings);
    each.push_back(shape_timing(*part.timing));
  }
  evaluation.shapes = summarise_shapes(std::move(each), plan.facts.input_weights);
  if (const std::size_t headline = headline_shape(*evaluation.shapes); headline > 0)
    adopt_figures(parts[headline - 1], evaluation);
}

}  // namespace winnow::judge
