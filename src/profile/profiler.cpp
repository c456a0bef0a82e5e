#include "profile/profiler.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "compile/cuda_toolkit.hpp"
#include "device/lock.hpp"
#include "profile/disassembler.hpp"

namespace winnow::profile {
namespace {

std::optional<judge::Tool> counter_tool(judge::WorkerPool& workers, const judge::Options& options) {
  const device::Specs& device = workers.specs(options.device);
  const auto ncu = device.gpu ? compile::find_cuda_tool(workers.installation(), "ncu") : std::nullopt;
  if (!ncu) return std::nullopt;
  return judge::Tool{*ncu, ncu_arguments(*device.gpu, options.warm_cache), {"LC_NUMERIC=C"}};
}

measure::Ceilings ceilings_of(judge::WorkerPool& workers, const judge::Options& options,
                              const std::vector<std::string>& units, bool afresh) {
  const device::Specs& device = workers.specs(options.device);
  auto ceilings = afresh ? std::nullopt : workers.ceilings().find(device, units);
  if (ceilings) return *ceilings;
  const auto failed = judge::failure_of([&] {
    judge::SandboxedWorker runner(workers, workers.parent(), device, workers.policy(device, options));
    ceilings = workers.ceilings().complete(device, units, runner, afresh);
  });
  if (failed) throw base::MachineError("cannot measure " + device.id.name() + ": " + failed->finding.message);
  return *ceilings;
}

// The measurements that the evaluation has not made. Each throws Failure.
struct Visit {
  judge::WorkerPool& workers;
  judge::WarmProblem& session;
  const judge::DrawPlan& plan;
  const base::Source& candidate;
  const judge::Options& options;
  Observations& seen;

  void count_threads() const {
    judge::Examination examination(workers, session, plan, candidate, options);
    const device::DeviceLock alone(seen.device, device::DeviceLock::Purpose::Measure);
    const Json answer = examination.probe(judge::ProbeKind::Threads, plan.timed.front());
    if (answer.contains("threads") && answer["threads"].is_number())
      seen.busy_threads = std::clamp(answer["threads"].get<double>(), 1.0, 1.0 * seen.device.cpu_threads);
  }

  void read_counters(const judge::ToolHost& host) const {
    judge::Examination examination(workers, session, plan, candidate, options, &host);
    {
      const device::DeviceLock alone(seen.device, device::DeviceLock::Purpose::Measure);
      examination.probe(judge::ProbeKind::Counted, plan.timed.front());
    }
    // Without a disassembler, hints point at a kernel's first line.
    judge::failure_of(
        [&] { seen.code = compiled_kernels(workers, seen.device, examination.runner(), candidate, false); });
  }

  void run_under_ncu() const {
    const auto is_kernel = [](const measure::Activity& activity) {
      return activity.kind == measure::ActivityKind::Kernel;
    };
    if (std::none_of(seen.activities.begin(), seen.activities.end(), is_kernel)) {
      seen.why_no_counters = seen.timing.timer == "events"
                                 ? "without CUPTI, the kernels are not known. End any profiler that holds it"
                                 : "the call launches no kernel";
      return;
    }
    const auto tool = counter_tool(workers, options);
    if (!tool) {
      seen.why_no_counters =
          "ncu was not found. Install Nsight Compute, which comes with the CUDA toolkit, and put ncu on PATH";
      return;
    }
    const auto host = workers.spare_hosts().take(workers.installation(), *tool);
    if (workers.settings().spare_worker) workers.spare_hosts().prepare(workers.installation(), *tool);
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
    if (const auto tool = counter_tool(judge.workers(), options))
      judge.workers().spare_hosts().prepare(judge.installation(), *tool);
  });
}

Profile profile_candidate(judge::Judge& judge, const base::Source& problem, const base::Source& candidate,
                          const judge::Options& options, const judge::Evaluation& evaluation,
                          const Profile* previous, const judge::Progress& progress) {
  if (!evaluation.timing || !evaluation.work)
    throw base::UsageError("only a correct candidate can be profiled");
  if (progress) progress("profiling");
  const base::Stopwatch watch;
  judge::WorkerPool& workers = judge.workers();
  Observations seen{workers.specs(options.device),
                    ceilings_of(workers, options, judge::matrix_units(*evaluation.work), false),
                    *evaluation.work,
                    *evaluation.timing,
                    evaluation.activities,
                    evaluation.build.remarks};
  const auto failed = judge::failure_of([&] {
    const auto session = judge.sessions().open(problem, options);
    const auto plan = session->plan(options, evaluation.mode == "train");
    const Visit visit{workers, *session, plan->timed_on(evaluation.timing->inputs), candidate, options, seen};
    seen.device.gpu ? visit.run_under_ncu() : visit.count_threads();
  });
  if (failed) seen.why_no_counters = base::shorten(failed->finding.message, 400);
  if (!seen.device.gpu) seen.why_no_counters = "winnow reads hardware counters only on a GPU";
  Profile profile = diagnose(std::move(seen), candidate, previous);
  profile.seconds = watch.seconds();
  return profile;
}

DeviceReport measure_device(judge::Judge& judge, const judge::Options& options, bool afresh) {
  const device::Specs& device = judge.workers().specs(options.device);
  std::vector<std::string> units{"float32", "float64"};
  if (device.gpu) units.emplace_back("float16");
  if (device.gpu && device.gpu->major >= 8) units.insert(units.end(), {"bfloat16", "tf32"});
  return {device, ceilings_of(judge.workers(), options, units, afresh)};
}

}  // namespace winnow::profile
