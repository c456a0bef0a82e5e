#include "judge/stages/kernelbench.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "device/lock.hpp"

namespace winnow::judge {
namespace {

constexpr int kHarnessTimedCalls = 100;

double harness_tolerance(Precision precision) {
  return precision == Precision::Fp16 || precision == Precision::Bf16 ? 1e-2 : 1e-4;
}

// KernelBench keeps three digits, and its deviation is that of the population.
HarnessTimes harness_times(const std::vector<double>& times) {
  const auto rounded = [](double value) { return Json::parse(fmt::format("{:.3g}", value)).get<double>(); };
  const auto count = static_cast<double>(times.size());
  const double mean = std::accumulate(times.begin(), times.end(), 0.0) / count;
  double squares = 0;
  for (const double time : times) squares += (time - mean) * (time - mean);
  const auto [least, most] = std::minmax_element(times.begin(), times.end());
  return {rounded(mean), rounded(std::sqrt(squares / count)), rounded(*least), rounded(*most),
          static_cast<int>(times.size())};
}

// The steps of winnow.worker.sandboxed.kernelbench, in one runner. Throws Failure.
class Harness {
 public:
  Harness(WorkerPool& workers, const device::Specs& device, const Options& options, HarnessResult& result)
      : device_(device),
        options_(options),
        result_(result),
        runner_(workers, workers.parent(), device, workers.policy(device, options), /*use_cupti=*/false) {}

  void prepare(const base::Source& problem) {
    const auto inactive = [](const sandbox::Layer& layer) { return !layer.active; };
    if (options_.require_sandbox && std::any_of(runner_.layers().begin(), runner_.layers().end(), inactive))
      throw failure(Verdict::InfrastructureError, Code::SandboxIncomplete, "the sandbox is incomplete");
    runner_.load_problem(problem, options_);
    seeds_ = ask("prepare", {{"trials", result_.trials}}, "in the reference's constructor")
                 .at("seeds")
                 .get<std::vector<std::uint64_t>>();
  }

  void judge(const base::Source& candidate, const Progress& progress) {
    runner_.load_candidate(candidate, progress);
    result_.compiled = true;
    ask("construct", Json::object(), "in the constructor", SandboxedWorker::Charge::Budget);
    for (const std::uint64_t seed : seeds_) result_.passed_trials += passes(seed) ? 1 : 0;
    result_.correctness = result_.passed_trials == result_.trials;
    if (!result_.correctness) {
      result_.reason = mismatch();
      return;
    }
    result_.timer = device_.gpu ? "events" : "clock";
    ask("draw_for_timing", Json::object(), "in get_inputs()");
    const device::DeviceLock alone(device_, device::DeviceLock::Purpose::Measure);
    result_.runtime = time("candidate");
    result_.ref_runtime = time("reference");
  }

 private:
  Json ask(const char* step, Json request, const std::string& during,
           SandboxedWorker::Charge charge = SandboxedWorker::Charge::Alone) {
    request.update({{"module", "harness"}, {"op", step}});
    return runner_.ask(request, during, charge).body;
  }

  bool passes(std::uint64_t seed) {
    const Json expected = ask("expect", {{"seed", seed}}, "in the reference");
    if (const auto why = base::optional_field<std::string>(expected, "out_of_reach")) {
      throw failure(Verdict::InfrastructureError, Code::MachineFailed,
                    "get_inputs() needs something that the sandbox keeps from a candidate: " +
                        base::shorten(*why, 400));
    }
    if (expected.contains("reference_fault")) {
      // Often because its indices have become floats. KernelBench holds that against the candidate.
      Failure failed = blame_problem(fault_from_json(expected["reference_fault"]));
      if (failed.verdict == Verdict::ProblemError) failed.verdict = Verdict::Incorrect;
      throw std::move(failed);
    }
    const Json compared = ask("compare", {{"tolerance", harness_tolerance(options_.precision)}},
                              fmt::format("on seed {}", seed), SandboxedWorker::Charge::Budget);
    if (compared.contains("unlike")) throw failure(Verdict::Incorrect, Code::WrongShape, compared["unlike"]);
    if (const auto difference = base::optional_field<double>(compared, "difference"))
      result_.max_difference = std::max(result_.max_difference.value_or(0), *difference);
    return compared.at("close");
  }

  std::string mismatch() const {
    return fmt::format(
        "the outputs differ in {} of {} trials{}", result_.trials - result_.passed_trials, result_.trials,
        result_.max_difference ? fmt::format(", by up to {:.3g}", *result_.max_difference) : "");
  }

  HarnessTimes time(const char* side) {
    const std::string during = fmt::format("while timing the {}", side);
    ask("start_timing", {{"side", side}}, during);
    const auto wanted = static_cast<std::size_t>(options_.timed_calls.value_or(kHarnessTimedCalls));
    // The timeout holds for each call, so slow calls come a few to a request. All requests but those with
    // nothing but warm-ups bring a time.
    const double seconds = std::min(1.0, options_.timeout / 4);
    constexpr std::size_t kUncountedCalls = 4;
    std::vector<double> times;
    for (std::size_t requests = 0; times.size() < wanted; ++requests) {
      const auto more = ask("time", {{"calls", wanted - times.size()}, {"seconds", seconds}}, during)
                            .at("milliseconds")
                            .get<std::vector<double>>();
      times.insert(times.end(), more.begin(), more.end());
      const auto impossible = [](double time) { return time < 0 || time > 1e12; };
      if (requests >= times.size() + kUncountedCalls || std::any_of(more.begin(), more.end(), impossible))
        throw failure(Verdict::Crashed, Code::Crash, during + ": the process sent the judge no usable times");
    }
    return harness_times(times);
  }

  const device::Specs& device_;
  const Options& options_;
  HarnessResult& result_;
  SandboxedWorker runner_;
  std::vector<std::uint64_t> seeds_;
};

}  // namespace

void judge_as_kernelbench(WorkerPool& workers, WarmProblem& session, const base::Source& candidate,
                          const Options& options, const Progress& progress, Evaluation& evaluation) {
  if (options.ranks > 1)
    throw failure(Verdict::ProblemError, Code::BrokenProblem, "KernelBench's harness runs only one rank");
  if (progress) progress("judging by KernelBench's rules");
  HarnessResult result{.trials = options.trials};
  const Options with_files = session.with_problem_files(options);
  Harness harness(workers, session.reference().device(), with_files, result);
  harness.prepare(session.reference().problem());
  try {
    harness.judge(candidate, progress);
  } catch (const Failure& failed) {
    if (failed.verdict == Verdict::InfrastructureError) throw;
    result.reason = failed.finding.message;
  } catch (const Json::exception& error) {
    result.reason = std::string("the process sent the judge a malformed answer: ") + error.what();
  }
  result.reason = base::shorten(result.reason, 1000);
  evaluation.kernelbench = std::move(result);
}

}  // namespace winnow::judge
