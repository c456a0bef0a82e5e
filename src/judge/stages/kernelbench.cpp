#include "judge/stages/kernelbench.hpp"

#include "base/text.hpp"

namespace winnow::judge {
namespace {

constexpr int kHarnessTimedCalls = 100;

double harness_tolerance(Precision precision) {
  return precision == Precision::Fp16 || precision == Precision::Bf16 ? 1e-2 : 1e-4;
}

// KernelBench keeps three digits, and its deviation is that of the population.
HarnessTimes harness_times(const std::vector<double>& times) {
  const auto rounded = [](double value) { return Json::parse(fmt::format("{:.3g}", value)).get<double>(); };
  const measure::Summary summary = measure::summarise(times);
  const double deviation = summary.std * std::sqrt(1 - 1.0 / static_cast<double>(times.size()));
  return {rounded(summary.mean), rounded(deviation), rounded(summary.min), rounded(summary.max),
          static_cast<int>(times.size())};
}

// The steps after the candidate's import, in its worker. Throws Failure.
class Harness {
 public:
  Harness(const LoadedCandidate& candidate, HarnessResult& result)
      : worker_(candidate.worker()),
        device_(candidate.reference().device()),
        options_(candidate.options()),
        result_(result) {}

  void judge(const std::vector<std::uint64_t>& seeds) {
    result_.compiled = true;
    worker_.ask(protocol::HarnessConstruct{}, "in the constructor");
    for (const std::uint64_t seed : seeds) result_.passed_trials += passes(seed) ? 1 : 0;
    result_.correctness = result_.passed_trials == result_.trials;
    if (!result_.correctness) {
      result_.reason = mismatch();
      return;
    }
    result_.timer = device_.gpu ? "events" : "clock";
    worker_.ask(protocol::HarnessDraw{}, "in get_inputs()", kAlone);
    const device::DeviceLock alone(device_, device::DeviceLock::Purpose::Measure);
    result_.runtime = time(true);
    result_.ref_runtime = time(false);
  }

 private:
  static constexpr auto kAlone = SandboxedWorker::Charge::Alone;

  bool passes(std::uint64_t seed) {
    const auto expected = worker_.ask(protocol::HarnessExpect{seed}, "in the reference", kAlone);
    if (expected.out_of_reach) {
      throw failure(Verdict::InfrastructureError, Code::MachineFailed,
                    "get_inputs() needs something that the sandbox keeps from a candidate: " +
                        base::shorten(*expected.out_of_reach, 400));
    }
    if (expected.reference_fault) {
      // Often because its indices have become floats. KernelBench holds that against the candidate.
      Failure failed = blame_problem(*expected.reference_fault);
      if (failed.verdict == Verdict::ProblemError) failed.verdict = Verdict::Incorrect;
      throw std::move(failed);
    }
    const auto compared = worker_.ask(protocol::HarnessCompare{harness_tolerance(options_.precision)},
                                      fmt::format("on seed {}", seed));
    if (compared.unlike) throw failure(Verdict::Incorrect, Code::WrongShape, *compared.unlike);
    result_.max_difference = std::max(result_.max_difference, compared.difference);
    return compared.close;
  }

  std::string mismatch() const {
    return fmt::format(
        "the outputs differ in {} of {} trials{}", result_.trials - result_.passed_trials, result_.trials,
        result_.max_difference ? fmt::format(", by up to {:.3g}", *result_.max_difference) : "");
  }

  HarnessTimes time(bool candidate) {
    const std::string during = fmt::format("while timing the {}", candidate ? "candidate" : "reference");
    const auto wanted = static_cast<std::size_t>(options_.timed_calls.value_or(kHarnessTimedCalls));
    // The timeout holds for each call, so slow calls come a few to a request. All requests but those with
    // nothing but warm-ups bring a time.
    const double seconds = std::min(1.0, options_.timeout / 4);
    constexpr std::size_t kUncountedCalls = 4;
    std::vector<double> times;
    for (std::size_t requests = 0; times.size() < wanted; ++requests) {
      const auto more =
          worker_.ask(protocol::HarnessTime{candidate, wanted - times.size(), seconds}, during, kAlone)
              .milliseconds;
      times.insert(times.end(), more.begin(), more.end());
      const auto impossible = [](double time) { return time < 0 || time > 1e12; };
      if (requests >= times.size() + kUncountedCalls || std::ranges::any_of(more, impossible))
        throw failure(Verdict::Crashed, Code::Crash, during + ": the process sent the judge no usable times");
    }
    return harness_times(times);
  }

  SandboxedWorker& worker_;
  const device::Specs& device_;
  const Options& options_;
  HarnessResult& result_;
};

}  // namespace

HarnessResult judge_as_kernelbench(const Loader& load, const Options& options, const Progress& progress) {
  if (progress) progress("judging by KernelBench's rules");
  HarnessResult result{.trials = options.trials};
  std::optional<protocol::HarnessSeeds> prepared;
  const auto prepare = [&](LoadedCandidate& candidate) {
    prepared =
        candidate.worker().ask(protocol::HarnessPrepare{result.trials}, "in the reference's constructor");
  };
  try {
    const LoadedCandidate candidate = load({.progress = progress, .before_import = prepare});
    Harness(candidate, result).judge(prepared->seeds);
  } catch (const Failure& failed) {
    if (!prepared || failed.verdict == Verdict::InfrastructureError) throw;
    result.reason = failed.finding.message;
  }
  result.reason = base::shorten(result.reason, 1000);
  return result;
}

}  // namespace winnow::judge
