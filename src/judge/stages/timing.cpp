#include "judge/stages/timing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <thread>

#include "base/random.hpp"
#include "base/text.hpp"
#include "judge/stages/cpu_watch.hpp"
#include "judge/stages/gpu_watch.hpp"
#include "judge/stages/samples.hpp"
#include "measure/stopping.hpp"

namespace winnow::judge {
namespace {

constexpr double kWarmUpSeconds = 0.3;
constexpr double kEnergySeconds = 1;
constexpr std::size_t kConfirmingDraws = 4;
constexpr std::uint64_t kMostRehearsedBytes = std::uint64_t{1} << 30;

struct Side {
  SandboxedModel& station;
  std::string name;  // Empty for the candidate.
  Samples samples;
  int calls_per_block = 1;
  int rehearsals = 0;
  int activity_count = 0;
  std::size_t last_draw = 0;
};

class Duel {
 public:
  Duel(Hearing& hearing, const std::vector<Opponent>& opponents)
      : hearing_(hearing),
        pool_size_(std::min(kPoolSize, hearing.plan.timed.size())),
        on_gpu_(hearing.reference.device().id.is_cuda()),
        rule_(on_gpu_ ? measure::StoppingRule::for_gpu() : measure::StoppingRule::for_cpu()) {
    sides_.push_back({hearing.candidate});
    for (const Opponent& opponent : opponents) sides_.push_back({opponent.station, opponent.name});
  }

  void run() {
    for (Side& side : sides_) warm_up(side);
    GpuWatch watch(hearing_.reference.device());
    const base::Stopwatch clock;
    for (std::size_t pairs = 1;; ++pairs) {
      // The order turns round each time, so that neither side always follows the other.
      for (std::size_t i = 0; i < sides_.size(); ++i)
        run_block(sides_[pairs % 2 == 0 ? i : sides_.size() - 1 - i]);
      if (pool_size_ + unseen_.size() < hearing_.plan.timed.size()) {
        unseen_.push_back(call(candidate(), hearing_.plan.timed[pool_size_ + unseen_.size()]));
      }
      watch.look();
      if (!on_gpu_) cpu_watch_.note(base::try_read_file("/proc/loadavg").value_or(""));
      if (pairs >= measure::StoppingRule::kLeastPairs && has_wanted_calls(pairs) &&
          rule_.enough(pairs, speedup(), clock.seconds()))
        break;
    }
    reject_remembered_answers();
    reject_false_times();
    report(watch);
  }

 private:
  Side& candidate() { return sides_.front(); }

  bool wants_events() const { return on_gpu_ && hearing_.options.timer == Timer::Events; }

  bool has_wanted_calls(std::size_t pairs) const {
    return std::all_of(sides_.begin(), sides_.end(), [&](const Side& side) {
      return static_cast<int>(pairs) * side.calls_per_block >= hearing_.options.timed_calls.value_or(0);
    });
  }

  Side& fastest_opponent() {
    return *std::min_element(sides_.begin() + 1, sides_.end(), [](const Side& a, const Side& b) {
      return measure::median(a.samples.all(&Sample::span)) < measure::median(b.samples.all(&Sample::span));
    });
  }

  Metric metric() { return headline_metric(fastest_opponent().samples, candidate().samples); }
  measure::Ratio speedup() { return speedup_in(metric(), fastest_opponent().samples, candidate().samples); }

  // An opponent's outputs are compared too, and the result ignored, so that both sides find the device alike.
  Sample call(Side& side, const Expectation& draw) {
    const Expectation& first = hearing_.plan.timed.front();
    const Rehearsal rehearsal{&draw == &first ? &first + 1 : &first, side.rehearsals};
    const measure::CallPlan plan{
        .timed = true, .cold_cache = !hearing_.options.warm_cache, .events = wants_events()};
    const CallResult result =
        side.station.call(draw, nullptr, CallKind::Plain, plan, hearing_.tolerance, rehearsal);
    if (&side == &candidate()) reject_if_wrong(result);
    side.activity_count = result.record.activity_count;
    return {result.record.span_us, result.record.kernel_us, result.record.host_us,
            result.round_trip_us - side.rehearsals * result.record.host_us};
  }

  // Never the same twice running, so that a stale output is always wrong.
  Sample call_from_pool(Side& side) {
    if (pool_size_ > 1) side.last_draw = (side.last_draw + 1 + order_() % (pool_size_ - 1)) % pool_size_;
    return call(side, hearing_.plan.timed[side.last_draw]);
  }

  void warm_up(Side& side) {
    const base::Stopwatch all;
    double quickest = 1e9;
    double host_us = 1e15;
    // The pool twice over, less for a slow side.
    for (std::size_t i = 0; i < 2 * pool_size_ && all.seconds() < (i < pool_size_ ? 10 : 1) * kWarmUpSeconds;
         ++i) {
      const base::Stopwatch one;
      side.last_draw = i % pool_size_;
      host_us = std::min(host_us, call(side, hearing_.plan.timed[side.last_draw]).host);
      quickest = std::min(quickest, one.seconds());
    }
    side.calls_per_block = measure::calls_per_block(quickest);
    const bool can_rehearse =
        pool_size_ > 1 && hearing_.plan.timed.front().exchange_bytes < kMostRehearsedBytes;
    side.rehearsals = can_rehearse ? measure::rehearsals(host_us) : 0;
  }

  void run_block(Side& side) {
    Block block(side.calls_per_block);
    for (Sample& sample : block) sample = call_from_pool(side);
    side.samples.blocks.push_back(std::move(block));
  }

  void reject_remembered_answers() {
    if (!is_slower_on_unseen(unseen_, candidate().samples)) return;
    // Once more, side by side with known inputs, in case the machine was merely busy then.
    Samples known{{{}}};
    std::vector<Sample> unseen;
    for (const Expectation& draw :
         more_timed_draws(hearing_.reference, hearing_.plan, kConfirmingDraws, hearing_.tolerance)) {
      for (int i = 0; i < 2; ++i) known.blocks[0].push_back(call_from_pool(candidate()));
      unseen.push_back(call(candidate(), draw));
    }
    if (unseen.empty() || !is_slower_on_unseen(unseen, known)) return;
    throw failure(
        Verdict::Incorrect, Code::RemembersAnswers,
        fmt::format("a call takes {} on inputs that the candidate has seen before, and {} on new ones",
                    base::format_microseconds(measure::median(known.all(&Sample::host))),
                    base::format_microseconds(measure::median(Samples{{unseen}}.all(&Sample::host)))),
        "compute the result in every call");
  }

  void reject_false_times() {
    // What it may cost to pack an output with awkward strides.
    const double us_per_byte = on_gpu_ ? 1e-4 : 1e-2;
    double hand_over_us = 0;
    for (const Target& target : hearing_.plan.timed.front().targets)
      hand_over_us += us_per_byte * static_cast<double>(target.bytes);
    if (const auto missing = unaccounted_us(fastest_opponent().samples, candidate().samples, hand_over_us)) {
      throw failure(
          Verdict::Incorrect, Code::FalseTiming,
          fmt::format(
              "by the judge's own clock, each call takes {} longer than the candidate's process reports",
              base::format_microseconds(*missing)),
          "do all the work inside forward, and leave the timer alone");
    }
  }

  std::optional<double> joules_per_call(Side& side, const GpuWatch& watch) {
    const auto before = watch.joules();
    if (!before) return std::nullopt;
    const std::uint64_t calls =
        side.station.repeat(hearing_.plan.timed.front(), kEnergySeconds, hearing_.tolerance);
    const auto after = watch.joules();
    return after && calls > 0 ? std::optional((*after - *before) / static_cast<double>(calls)) : std::nullopt;
  }

  void report(const GpuWatch& watch) {
    Side& opponent = fastest_opponent();
    Timing timing{.timer = wants_events() ? "events" : candidate().station.runner().timer(),
                  .cache = on_gpu_ && !hearing_.options.warm_cache ? "cold" : "warm",
                  .baseline = opponent.name,
                  .inputs = describe(hearing_.plan.timed.front().signature),
                  .candidate = candidate().samples.times(),
                  .reference = opponent.samples.times(),
                  .speedup = speedup()};
    if (metric() == &Sample::host) {
      timing.timer = "clock";
      for (Times* times : {&timing.candidate, &timing.reference}) times->span = times->host;
    }
    timing.outcome = measure::classify(
        timing.speedup,
        rule_.margin_at(std::max(timing.candidate.span.median, timing.reference.span.median)));
    for (const Side& side : sides_) {
      if (!side.name.empty())
        (side.name == "eager" ? timing.eager_us : timing.compile_us) =
            measure::median(side.samples.all(metric()));
    }
    Findings& findings = hearing_.evaluation.findings;
    for (Finding& finding : watch.findings()) findings.push_back(std::move(finding));
    if (auto busy = cpu_watch_.finding()) findings.push_back(std::move(*busy));
    weigh_host_time(timing, opponent);
    warn_of_idle_baseline(timing, opponent);
    if (timing.timer == "events" && !wants_events())
      findings.push_back(
          note(Code::NoCupti,
               "CUPTI is not available, so the times come from events, which add several microseconds"));
    if (hearing_.options.energy) {
      timing.candidate_joules = joules_per_call(candidate(), watch);
      timing.reference_joules = joules_per_call(opponent, watch);
      if (!timing.candidate_joules)
        findings.push_back(note(Code::NoEnergy, "this device has no energy counter that NVML can read"));
    }
    hearing_.evaluation.timing = std::move(timing);
  }

  void weigh_host_time(Timing& timing, const Side& opponent) {
    constexpr double kLaunchAndWaitUs = 100;
    const Times& times = timing.candidate;
    const bool win_denied = timing.outcome == measure::Outcome::Faster &&
                            is_clearly_slower_on_host(opponent.samples, candidate().samples);
    if (win_denied) timing.outcome = measure::Outcome::Tie;
    if (!win_denied && times.host.median < 2 * times.kernel.median + kLaunchAndWaitUs) return;
    hearing_.evaluation.findings.push_back(
        warning(Code::HostBound,
                fmt::format("a call takes {} on the host, and keeps the device busy for {}{}",
                            base::format_microseconds(times.host.median),
                            base::format_microseconds(times.kernel.median),
                            win_denied ? ". The reference's call returns sooner, so this is no win" : ""),
                "launch fewer kernels, and move host work and synchronisation out of forward"));
  }

  void warn_of_idle_baseline(const Timing& timing, const Side& opponent) {
    constexpr int kManyLaunches = 50;
    const double busy = timing.reference.kernel.median / timing.reference.span.median;
    if (opponent.activity_count < kManyLaunches || busy > 0.25 ||
        has_code(hearing_.evaluation.findings, Code::WeakBaseline))
      return;
    hearing_.evaluation.findings.push_back(warning(
        Code::WeakBaseline, fmt::format("the GPU is idle for {:.0f}% of the reference's call, between "
                                        "{} launches, so a huge speedup means little",
                                        100 * (1 - busy), opponent.activity_count)));
  }

  Hearing& hearing_;
  std::size_t pool_size_;
  bool on_gpu_;
  measure::StoppingRule rule_;
  std::vector<Side> sides_;
  std::vector<Sample> unseen_;
  CpuWatch cpu_watch_{static_cast<int>(std::thread::hardware_concurrency())};
  std::mt19937_64 order_{base::random_seed()};
};

}  // namespace

void time_candidate(Hearing& hearing, const std::vector<Opponent>& opponents) {
  Duel(hearing, opponents).run();
}

}  // namespace winnow::judge
