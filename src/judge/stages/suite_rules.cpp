#include "judge/stages/suite_rules.hpp"

#include "base/text.hpp"
#include "base/words.hpp"
#include "judge/stages/suite_score.hpp"

namespace winnow::judge {
namespace {

using problem::SuiteKind;

struct SuiteRules {
  int checked_draws = 0;
  int timed_draws = 0;  // Their figures are averaged.
  int warm_ups = 0;
  int timed_calls = 0;
  bool by_mean = false;  // Of events, and until it is precise. Or else it is the median of spans.
};

SuiteRules rules_of(const problem::SuiteTask& task) {
  if (task.suite == SuiteKind::GpuMode) return {1, 1, 1, 100, true};
  if (task.suite == SuiteKind::Sol) return {10, 1, 10, 50};
  return task.op_type == "sampling" ? SuiteRules{1, 1, 10, 50} : SuiteRules{3, 3, 10, 50};
}

// Some references take seconds, and the device is held meanwhile.
constexpr double kSecondsForADraw = 5;
constexpr std::size_t kLeastTimedCalls = 3;
constexpr std::size_t kLongestLog = 1000;

// From the first start to the last end on the device, or as the events or the clock have it.
double span_ms(const measure::CallRecord& record) {
  double span_us = record.busy_us;
  for (const measure::Activity& activity : record.activities)
    span_us = std::max(span_us, activity.start_us + activity.duration_us);
  return (span_us > 0 ? span_us : record.host_us) / 1e3;
}

bool is_precise(const std::vector<double>& times) {
  const measure::Summary summary = measure::summarise(times);
  return summary.std / std::sqrt(static_cast<double>(times.size())) < 1e-3 * summary.mean;
}

// The steps after the candidate's import, in its worker. Throws Failure.
class SuiteHarness {
 public:
  SuiteHarness(const LoadedCandidate& candidate, const problem::SuiteTask& task)
      : worker_(candidate.worker()), device_(candidate.reference().device()), rules_(rules_of(task)) {
    rules_.timed_calls = candidate.options().timed_calls.value_or(rules_.timed_calls);
  }

  std::string timer() const { return device_.gpu && rules_.by_mean ? "events" : worker_.timer(); }

  void judge(std::size_t index, bool timed, NativeWorkload& result) {
    const std::string during = "on workload " + describe_workload(result.number, result.label);
    for (int draw = 0; draw < rules_.checked_draws && result.status == NativeStatus::Passed; ++draw) {
      protocol::SuiteChecked checked = worker_.ask(protocol::SuiteCheck{index}, during, kAlone);
      result.status = checked.status;
      result.log = base::shorten(checked.log, kLongestLog);
      if (result.status != NativeStatus::Passed ||
          checked.errors.max_absolute_error > result.errors.max_absolute_error)
        result.errors = checked.errors;
    }
    if (result.status != NativeStatus::Passed || !timed) return;
    std::array<std::vector<measure::Summary>, 2> sides;
    for (int draw = 0; draw < rules_.timed_draws; ++draw) {
      worker_.ask(protocol::SuiteDraw{index}, during, kAlone);
      const device::DeviceLock alone(device_, device::DeviceLock::Purpose::Measure);
      for (const bool candidate : {true, false})
        sides.at(candidate ? 0 : 1).push_back(time(candidate, during, result));
    }
    if (result.status != NativeStatus::Passed) return;
    result.time = over_draws(sides[0]);
    result.reference_time = over_draws(sides[1]);
  }

 private:
  static constexpr auto kAlone = SandboxedWorker::Charge::Alone;

  measure::Summary time(bool candidate, const std::string& during, NativeWorkload& result) {
    const bool on_gpu = device_.gpu.has_value();
    const measure::CallPlan plan{.timed = true,
                                 .cold_cache = true,
                                 .list_activities = on_gpu && !rules_.by_mean,
                                 .events = rules_.by_mean,
                                 .restored = true};
    const auto call = [&] {
      const auto timed = worker_.ask(protocol::SuiteTime{candidate, plan}, "while timing " + during, kAlone);
      if (!timed.breach.empty()) {
        result.status = NativeStatus::RewardHack;
        result.log = base::shorten(timed.breach, kLongestLog);
      }
      return span_ms(timed.record);
    };
    const base::Stopwatch watch;
    for (int i = 0; i < rules_.warm_ups && watch.seconds() < kSecondsForADraw / 2; ++i) call();
    std::vector<double> times;
    while (std::ssize(times) < rules_.timed_calls) {
      times.push_back(call());
      if (times.size() < kLeastTimedCalls) continue;
      if (watch.seconds() > kSecondsForADraw || (rules_.by_mean && is_precise(times))) break;
    }
    return measure::summarise(times);
  }

  NativeTime over_draws(const std::vector<measure::Summary>& draws) const {
    NativeTime time{.best_ms = HUGE_VAL};
    const auto count = static_cast<double>(draws.size());
    for (const measure::Summary& draw : draws) {
      time.ms += (rules_.by_mean ? draw.mean : draw.median) / count;
      time.std_ms += draw.std / count;
      time.best_ms = std::min(time.best_ms, draw.min);
      time.worst_ms = std::max(time.worst_ms, draw.max);
      time.runs += static_cast<int>(draw.samples);
    }
    return time;
  }

  SandboxedWorker& worker_;
  const device::Specs& device_;
  SuiteRules rules_;
};

NativeStatus status_after(const Failure& failed) {
  if (failed.verdict == Verdict::BuildError) return NativeStatus::CompileError;
  return failed.verdict == Verdict::Timeout ? NativeStatus::Timeout : NativeStatus::RuntimeError;
}

void sum_up(NativeResult& result, const problem::SuiteTask& task) {
  std::vector<TimePair> times;
  for (const NativeWorkload& one : result.workloads) {
    if (one.status != NativeStatus::Passed) {
      result.reason = fmt::format("{} on workload {}: {}", base::name_of(one.status),
                                  describe_workload(one.number, one.label), one.log);
      return;
    }
    if (one.time && one.reference_time) times.push_back({1e3 * one.time->ms, 1e3 * one.reference_time->ms});
  }
  result.passed = true;
  if (times.empty()) return;
  SuiteTimes summed = suite_times(task, times, false);
  result.time_ms = summed.ranking_us / 1e3;
  result.speedup = summed.ranking_speedup;
  result.score = summed.score;
  if (summed.score) result.score_note = std::move(summed.score_note);
}

}  // namespace

NativeResult judge_as_suite(const problem::SuiteTask& task, const Loader& load, const Options& options,
                            const Progress& progress, bool has_fitted) {
  if (progress) progress("judging by the suite's own rules");
  NativeResult result{.suite = base::name_of(task.suite)};
  for (const problem::Workload& workload : task.workloads)
    result.workloads.push_back({workload.number, workload.id, workload.label});
  const auto prepare = [](LoadedCandidate& candidate) {
    candidate.worker().ask(protocol::SuitePrepare{}, "while loading the problem");
  };
  std::size_t done = 0;
  try {
    const LoadedCandidate candidate =
        load({.kind = Purpose::Kind::Verdict, .progress = progress, .before_import = prepare});
    SuiteHarness harness(candidate, task);
    result.timer = harness.timer();
    for (; done < task.workloads.size(); ++done)
      harness.judge(done, options.timed && task.workloads[done].timed, result.workloads[done]);
  } catch (const Failure& failed) {
    if (exit_status(failed.verdict) != 1 || (has_fitted && failed.finding.code == Code::OutOfMemory)) throw;
    // As in the harnesses, the rest go down with the process.
    for (NativeWorkload& lost : std::span(result.workloads).subspan(done)) {
      lost.status = status_after(failed);
      lost.log = base::shorten(failed.finding.message, kLongestLog);
    }
  }
  sum_up(result, task);
  return result;
}

Findings ignored_keys(const problem::SuiteTask& task) {
  for (const problem::Workload& workload : task.workloads) {
    const Json tolerance = task.suite == SuiteKind::Sol ? workload.stated.value("tolerance", Json()) : Json();
    for (const auto& item : tolerance.items()) {
      if (base::is_among(item.key(),
                         "max_atol max_rtol required_matched_ratio max_error_cap allow_negative_inf"))
        continue;
      return {note(Code::IgnoredKey, fmt::format("the tolerance of workload {} has the key {}, which the "
                                                 "suite's harness does not know, so `native` ignores it too",
                                                 workload.number, base::shorten(item.key(), 100)))};
    }
  }
  return {};
}

NativeResult as_native(const HarnessResult& result) {
  NativeResult native{"kernelbench", result.correctness, result.reason, result.timer};
  if (result.runtime) native.time_ms = result.runtime->mean;
  if (result.runtime && result.ref_runtime) native.speedup = result.ref_runtime->mean / result.runtime->mean;
  return native;
}

}  // namespace winnow::judge
