#include "judge/stages/measurements.hpp"

#include "device/lock.hpp"
#include "judge/result/least_time.hpp"

namespace winnow::judge {
namespace {

void find_speed_of_light(WorkerPool& workers, Hearing& hearing, SandboxedWorker& trusted) {
  Evaluation& evaluation = hearing.evaluation;
  const Timing& timing = *evaluation.timing;
  const auto failed = failure_of([&] {
    const auto ceilings =
        workers.ceilings().complete(hearing.reference.device(), matrix_units(*evaluation.work), trusted);
    evaluation.sol = least_time(*evaluation.work, timing, ceilings).sol(timing.candidate.span.median);
  });
  if (failed)
    evaluation.findings.push_back(
        note(Code::NoSol, "the device's ceilings could not be measured: " + failed->finding.message));
}

ShapeTiming shape_timing(const Timing& timing) {
  return {timing.inputs, timing.candidate.span.median, timing.reference.span.median, timing.speedup,
          timing.outcome};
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

void describe_work(Hearing& hearing) {
  const DrawPlan& plan = hearing.plan;
  const Expectation& timed = plan.timed.front();
  Work work{timed.input_bytes + plan.inventories[0].bytes, plan.matrix_flops,
            hearing.tolerance.coarsest_dtype(timed)};
  for (const Target& target : timed.targets) work.output_bytes += target.rank == 0 ? target.bytes : 0;
  work.bytes += work.output_bytes;
  work.element_operations = plan.element_operations;
  hearing.evaluation.work = work;
  hearing.evaluation.precision = work.dtype;
}

void take_measurements(WorkerPool& workers, WarmProblem& session, Hearing& hearing,
                       std::uint64_t peak_bytes) {
  const device::Specs& device = hearing.reference.device();
  Evaluation& evaluation = hearing.evaluation;
  const device::DeviceLock alone(device, device::DeviceLock::Purpose::Measure);
  evaluation.memory = {peak_bytes, session.reference_peak_bytes(hearing.options, hearing.plan),
                       device.gpu ? "PyTorch's CUDA allocator" : "the tensors that operators return"};
  const auto opponents = session.opponents(hearing.options, hearing.plan);
  time_candidate(hearing, opponents);
  // The ceilings know nothing of the links between ranks.
  if (device.ranks.empty()) find_speed_of_light(workers, hearing, opponents.front().station.runner());
  constexpr std::uint64_t kLargeBytes = std::uint64_t{64} << 20;
  if (evaluation.work->bytes + evaluation.memory->reference_bytes < kLargeBytes) return;
  for (const Opponent& opponent : opponents) opponent.station.rest();
}

void measure_other_shapes(WorkerPool& workers, WarmProblem& session, Hearing& first) {
  if (first.plan.other_shapes.empty()) return;
  Evaluation& evaluation = first.evaluation;
  evaluation.shapes = {0, 0, {shape_timing(*evaluation.timing)}};
  for (const DrawPlan& plan : first.plan.other_shapes) {
    Evaluation part;
    Hearing hearing{first.reference, plan, first.candidate, first.options, part};
    describe_work(hearing);
    take_measurements(workers, session, hearing, trace_call(hearing));
    add_new_findings(part.findings, evaluation.findings);
    evaluation.shapes->each.push_back(shape_timing(*part.timing));
    if (part.timing->speedup.value < evaluation.timing->speedup.value) adopt_figures(part, evaluation);
  }
}

}  // namespace winnow::judge
