#include "profile/profiler.hpp"

#include "base/text.hpp"
#include "compile/cuda_toolkit.hpp"
#include "device/lock.hpp"
#include "judge/warm/warm_problem.hpp"
#include "profile/disassembler.hpp"
#include "profile/ncu_tool.hpp"

namespace winnow::profile {
namespace {

std::optional<judge::Tool> counter_tool(judge::Judge& judge, const judge::Options& options) {
  const device::Specs& device = judge.specs(options.device);
  const auto ncu = device.gpu ? compile::find_cuda_tool(judge.installation(), "ncu") : std::nullopt;
  if (!ncu) return std::nullopt;
  return ncu_tool(*ncu, *device.gpu, options.warm_cache);
}

measure::Ceilings ceilings_of(judge::Judge& judge, const device::Specs& device,
                              const std::vector<std::string>& units, bool afresh) {
  try {
    return judge.ceilings(device, units, afresh);
  } catch (const judge::Failure& failed) {
    throw base::MachineError("cannot measure " + device.id.name() + ": " + failed.finding.message);
  }
}

// The measurements that the evaluation has not made. Each throws Failure.
struct Probes {
  using Kind = judge::protocol::ProbeKind;

  judge::Judge& judge;
  judge::WarmProblem& problem;
  const judge::DrawPlan& plan;
  const base::Source& source;
  const judge::Options& options;
  Observations& seen;

  judge::protocol::Probed probe_alone(const judge::LoadedCandidate& candidate, Kind kind) const {
    candidate.model().instance(plan.instance(0));
    const device::DeviceLock alone(seen.device, device::DeviceLock::Purpose::Measure);
    return candidate.model().probe(kind, plan.timed.front());
  }

  void count_threads() const {
    if (const auto threads = probe_alone(problem.load(source, options), Kind::Threads).threads)
      seen.busy_threads = std::clamp(*threads, 1.0, 1.0 * seen.device.cpu_threads);
  }

  void read_counters(const judge::ToolHost& host) const {
    const judge::LoadedCandidate candidate = problem.load(source, options, {.tool = &host});
    probe_alone(candidate, Kind::Counted);
    // Without a disassembler, hints point at a kernel's first line.
    judge::failure_of([&] { seen.code = compiled_kernels(judge.installation(), candidate, false); });
  }

  void run_under_ncu() const {
    if (std::ranges::count(seen.activities, measure::ActivityKind::Kernel, &measure::Activity::kind) == 0) {
      seen.why_no_counters = seen.timing.timer == "events"
                                 ? "without CUPTI, the kernels are not known. End any profiler that holds it"
                                 : "the call launches no kernel";
      return;
    }
    const auto tool = counter_tool(judge, options);
    if (!tool) {
      seen.why_no_counters =
          "ncu was not found. Install Nsight Compute, which comes with the CUDA toolkit, and put ncu on PATH";
      return;
    }
    const auto host = judge.tool_hosts().take(*tool, /*again=*/true);
    const auto failed = judge::failure_of([&] { read_counters(*host); });
    seen.ncu_log = host->finish();
    seen.why_no_counters = ncu_refusal(seen.ncu_log);
    if (!seen.why_no_counters.empty()) return;
    seen.why_no_counters = failed ? "under ncu, " + base::shorten(failed->finding.message, 400)
                                  : "ncu counted no kernel of this call";
  }
};

}  // namespace

void prepare_counters(judge::Judge& judge, const judge::Options& options) {
  // Whatever fails here fails again in the evaluation or the profile, which report it.
  judge::failure_of([&] {
    if (const auto tool = counter_tool(judge, options)) judge.tool_hosts().prepare(*tool);
  });
}

Profile profile_candidate(judge::Judge& judge, const problem::Problem& problem, const base::Source& candidate,
                          const judge::Options& options, const judge::Evaluation& evaluation,
                          const Profile* previous, const judge::Progress& progress) {
  if (!evaluation.timing || !evaluation.work)
    throw base::UsageError("only a correct candidate can be profiled");
  if (progress) progress("profiling");
  const base::Stopwatch watch;
  const device::Specs& device = judge.specs(options.device);
  Observations seen{device,
                    ceilings_of(judge, device, judge::matrix_units(*evaluation.work), false),
                    *evaluation.work,
                    *evaluation.timing,
                    evaluation.activities,
                    evaluation.build.remarks};
  for (const char* sign : {"_mm_", "_mm256_", "_mm512_", "vector_size", "at::vec"})
    seen.vectorised_by_hand |= candidate.text.find(sign) != std::string::npos;
  const auto failed = judge::failure_of([&] {
    const auto warm = judge.open(problem, options);
    const auto plan = warm->plan(options, evaluation.mode == "train");
    const Probes probes{judge, *warm, plan->timed_on(evaluation.timing->inputs), candidate, options, seen};
    device.gpu ? probes.run_under_ncu() : probes.count_threads();
  });
  if (failed) seen.why_no_counters = base::shorten(failed->finding.message, 400);
  if (!seen.device.gpu) seen.why_no_counters = "winnow reads hardware counters only on a GPU";
  Profile profile = diagnose(std::move(seen), candidate, previous);
  profile.seconds = watch.seconds();
  return profile;
}

DeviceReport measure_device(judge::Judge& judge, const judge::Options& options, bool afresh) {
  const device::Specs& device = judge.specs(options.device);
  std::vector<std::string> units{"float32", "float64"};
  if (device.gpu) units.emplace_back("float16");
  if (device.gpu && device.gpu->major >= 8) units.insert(units.end(), {"bfloat16", "tf32"});
  return {device, ceilings_of(judge, device, units, afresh)};
}

}  // namespace winnow::profile
