#include "judge/stages/timing.hpp"

#include <random>
#include <thread>

#include "base/random.hpp"
#include "base/text.hpp"
#include "judge/stages/correctness.hpp"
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
  SandboxedModel& model;
  std::string name;  // Empty for a candidate.
  Samples samples;
  std::vector<Sample> unseen;
  std::optional<Failure> failure;
  int calls_per_block = 1;
  int rehearsals = 0;
  int activity_count = 0;
  std::size_t last_draw = 0;

  bool is_candidate() const { return name.empty(); }
};

class PairedTiming {
 public:
  PairedTiming(std::span<LoadedCandidate* const> candidates, const DrawPlan& plan,
               const std::vector<Opponent>& opponents)
      : reference_(candidates.front()->reference()),
        options_(candidates.front()->options()),
        plan_(plan),
        rule_(on_gpu_ ? measure::StoppingRule::for_gpu() : measure::StoppingRule::for_cpu()) {
    for (LoadedCandidate* candidate : candidates) sides_.push_back({candidate->model()});
    for (const Opponent& opponent : opponents) sides_.push_back({opponent.model, opponent.name});
    candidates_ = std::span(sides_).first(candidates.size());
    opponents_ = std::span(sides_).last(opponents.size());
  }

  std::vector<base::Result<Timed, Failure>> run() {
    for (Side& side : sides_) attempt(side, [&] { warm_up(side); });
    const base::Stopwatch clock;
    for (std::size_t pairs = 0; !enough(pairs, clock.seconds()); ++pairs) run_round(pairs);

    std::vector<base::Result<Timed, Failure>> results;
    for (Side& side : candidates_) {
      attempt(side, [&] {
        reject_remembered_answers(side);
        reject_false_times(side);
        results.emplace_back(report(side));
      });
      if (side.failure) results.emplace_back(*side.failure);
    }
    return results;
  }

 private:
  static void attempt(Side& side, const std::function<void()>& step) {
    if (!side.is_candidate()) return step();
    if (!side.failure) side.failure = failure_of(step);
  }

  void run_round(std::size_t round) {
    // The order turns round each time, so that no side always follows another.
    for (std::size_t i = 0; i < sides_.size(); ++i) {
      Side& side = sides_[round % 2 == 1 ? i : sides_.size() - 1 - i];
      attempt(side, [&] { run_block(side); });
    }
    for (Side& side : candidates_) {
      if (pool_size_ + round < plan_.timed.size())
        attempt(side, [&] { side.unseen.push_back(call(side, plan_.timed[pool_size_ + round])); });
    }
    gpu_watch_.look();
    if (!on_gpu_) cpu_watch_.note(base::try_read_file("/proc/loadavg").value_or(""));
  }

  bool enough(std::size_t pairs, double seconds) {
    const auto has_calls = [&](const Side& side) {
      return static_cast<int>(pairs) * side.calls_per_block >= options_.timed_calls.value_or(0);
    };
    return std::ranges::all_of(candidates_, [&](const Side& side) {
      return side.failure ||
             (pairs >= measure::StoppingRule::kLeastPairs && has_calls(side) &&
              std::ranges::all_of(opponents_, has_calls) && rule_.enough(pairs, speedup(side), seconds));
    });
  }

  bool wants_events() const { return on_gpu_ && options_.timer == Timer::Events; }

  Side& fastest_opponent() {
    return *std::ranges::min_element(
        opponents_, {}, [](const Side& side) { return measure::median(side.samples.all(&Sample::span)); });
  }

  Metric metric(const Side& candidate) {
    return headline_metric(fastest_opponent().samples, candidate.samples);
  }
  measure::Ratio speedup(const Side& candidate) {
    return speedup_in(metric(candidate), fastest_opponent().samples, candidate.samples);
  }

  // An opponent's outputs are compared too, and the result ignored, so that both sides find the device alike.
  Sample call(Side& side, const Expectation& draw) {
    const Expectation& first = plan_.timed.front();
    const Rehearsal rehearsal{&draw == &first ? &first + 1 : &first, side.rehearsals};
    const measure::CallPlan plan{.timed = true, .cold_cache = !options_.warm_cache, .events = wants_events()};
    const CallResult result = side.model.call(draw, nullptr, CallKind::Plain, plan, tolerance_, rehearsal);
    if (side.is_candidate()) reject_if_wrong(result);
    side.activity_count = result.record.activity_count;
    return {result.record.span_us, result.record.kernel_us, result.record.host_us,
            result.round_trip_us - side.rehearsals * result.record.host_us};
  }

  // Never the same twice running, so that a stale output is always wrong.
  Sample call_from_pool(Side& side) {
    if (pool_size_ > 1) side.last_draw = (side.last_draw + 1 + order_() % (pool_size_ - 1)) % pool_size_;
    return call(side, plan_.timed[side.last_draw]);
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
      host_us = std::min(host_us, call(side, plan_.timed[side.last_draw]).host);
      quickest = std::min(quickest, one.seconds());
    }
    side.calls_per_block = measure::calls_per_block(quickest);
    const bool can_rehearse = pool_size_ > 1 && plan_.timed.front().exchange_bytes < kMostRehearsedBytes;
    side.rehearsals = can_rehearse ? measure::rehearsals(host_us) : 0;
  }

  void run_block(Side& side) {
    Block block(side.calls_per_block);
    for (Sample& sample : block) sample = call_from_pool(side);
    side.samples.blocks.push_back(std::move(block));
  }

  void reject_remembered_answers(Side& candidate) {
    if (!is_slower_on_unseen(candidate.unseen, candidate.samples)) return;
    // Once more, side by side with known inputs, in case the machine was merely busy then.
    Samples known{{{}}};
    std::vector<Sample> unseen;
    for (const Expectation& draw : more_timed_draws(reference_, plan_, kConfirmingDraws, tolerance_)) {
      for (int i = 0; i < 2; ++i) known.blocks[0].push_back(call_from_pool(candidate));
      unseen.push_back(call(candidate, draw));
    }
    if (unseen.empty() || !is_slower_on_unseen(unseen, known)) return;
    throw failure(
        Verdict::Incorrect, Code::RemembersAnswers,
        fmt::format("a call takes {} on inputs that the candidate has seen before, and {} on new ones",
                    base::format_microseconds(measure::median(known.all(&Sample::host))),
                    base::format_microseconds(measure::median(Samples{{unseen}}.all(&Sample::host)))),
        "compute the result in every call");
  }

  void reject_false_times(const Side& candidate) {
    // What it may cost to pack an output with awkward strides.
    const double us_per_byte = on_gpu_ ? 1e-4 : 1e-2;
    double hand_over_us = 0;
    for (const Target& target : plan_.timed.front().targets)
      hand_over_us += us_per_byte * static_cast<double>(target.bytes);
    if (const auto missing = unaccounted_us(fastest_opponent().samples, candidate.samples, hand_over_us)) {
      throw failure(
          Verdict::Incorrect, Code::FalseTiming,
          fmt::format(
              "by the judge's own clock, each call takes {} longer than the candidate's process reports",
              base::format_microseconds(*missing)),
          "do all the work inside forward, and leave the timer alone");
    }
  }

  std::optional<double> joules_per_call(Side& side) {
    const auto before = gpu_watch_.joules();
    if (!before) return std::nullopt;
    const std::uint64_t calls = side.model.repeat(plan_.timed.front(), kEnergySeconds, tolerance_);
    const auto after = gpu_watch_.joules();
    return after && calls > 0 ? std::optional((*after - *before) / static_cast<double>(calls)) : std::nullopt;
  }

  Timed report(Side& candidate) {
    Side& opponent = fastest_opponent();
    Timing timing{.timer = wants_events() ? "events" : candidate.model.worker().timer(),
                  .cache = on_gpu_ && !options_.warm_cache ? "cold" : "warm",
                  .baseline = opponent.name,
                  .inputs = describe(plan_.timed.front().signature),
                  .candidate = candidate.samples.times(),
                  .reference = opponent.samples.times(),
                  .speedup = speedup(candidate)};
    if (metric(candidate) == &Sample::host) {
      timing.timer = "clock";
      for (Times* times : {&timing.candidate, &timing.reference}) times->span = times->host;
    }
    timing.outcome = measure::classify(
        timing.speedup,
        rule_.margin_at(std::max(timing.candidate.span.median, timing.reference.span.median)));
    for (const Side& side : opponents_) {
      (side.name == "eager" ? timing.eager_us : timing.compile_us) =
          measure::median(side.samples.all(metric(candidate)));
    }
    Findings findings = gpu_watch_.findings();
    if (auto busy = cpu_watch_.finding()) findings.push_back(std::move(*busy));
    weigh_host_time(timing, candidate, opponent, findings);
    warn_of_idle_baseline(timing, opponent, findings);
    if (timing.timer == "events" && !wants_events())
      findings.push_back(
          note(Code::NoCupti,
               "CUPTI is not available, so the times come from events, which add several microseconds"));
    if (options_.energy) {
      timing.candidate_joules = joules_per_call(candidate);
      timing.reference_joules = joules_per_call(opponent);
      if (!timing.candidate_joules)
        findings.push_back(note(Code::NoEnergy, "this device has no energy counter that NVML can read"));
    }
    return {std::move(timing), std::move(findings)};
  }

  static void weigh_host_time(Timing& timing, const Side& candidate, const Side& opponent,
                              Findings& findings) {
    constexpr double kLaunchAndWaitUs = 100;
    const Times& times = timing.candidate;
    const bool win_denied = timing.outcome == measure::Outcome::Faster &&
                            is_clearly_slower_on_host(opponent.samples, candidate.samples);
    if (win_denied) timing.outcome = measure::Outcome::Tie;
    if (!win_denied && times.host.median < 2 * times.kernel.median + kLaunchAndWaitUs) return;
    findings.push_back(
        warning(Code::HostBound,
                fmt::format("a call takes {} on the host, and keeps the device busy for {}{}",
                            base::format_microseconds(times.host.median),
                            base::format_microseconds(times.kernel.median),
                            win_denied ? ". The reference's call returns sooner, so this is no win" : ""),
                "launch fewer kernels, and move host work and synchronisation out of forward"));
  }

  static void warn_of_idle_baseline(const Timing& timing, const Side& opponent, Findings& findings) {
    constexpr int kManyLaunches = 50;
    const double busy = timing.reference.kernel.median / timing.reference.span.median;
    if (opponent.activity_count < kManyLaunches || busy > 0.25) return;
    findings.push_back(warning(Code::WeakBaseline,
                               fmt::format("the GPU is idle for {:.0f}% of the reference's call, between "
                                           "{} launches, so a huge speedup means little",
                                           100 * (1 - busy), opponent.activity_count)));
  }

  ReferenceWorker& reference_;
  const Options& options_;
  const DrawPlan& plan_;
  const Tolerance tolerance_{options_};
  const std::size_t pool_size_ = std::min(kPoolSize, plan_.timed.size());
  const bool on_gpu_ = reference_.device().id.is_cuda();
  measure::StoppingRule rule_;
  std::vector<Side> sides_;
  std::span<Side> candidates_;
  std::span<Side> opponents_;
  GpuWatch gpu_watch_{reference_.device()};
  CpuWatch cpu_watch_{static_cast<int>(std::thread::hardware_concurrency())};
  std::mt19937_64 order_{base::random_seed()};
};

}  // namespace

std::vector<base::Result<Timed, Failure>> time(std::span<LoadedCandidate* const> candidates,
                                               const DrawPlan& plan, const std::vector<Opponent>& opponents) {
  return PairedTiming(candidates, plan, opponents).run();
}

}  // namespace winnow::judge
