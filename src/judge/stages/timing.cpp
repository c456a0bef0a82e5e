#include "judge/stages/timing.hpp"

#include <thread>

#include "base/text.hpp"
#include "judge/stages/correctness.hpp"
#include "judge/stages/cpu_watch.hpp"
#include "judge/stages/gpu_watch.hpp"
#include "measure/stopping.hpp"

namespace winnow::judge {
namespace {

constexpr double kWarmUpSeconds = 0.3;
constexpr double kEnergySeconds = 1;
constexpr double kLongestLookSeconds = 10;
// A burst should dwarf the waking of its worker, and not take long on the slowest side.
constexpr double kWantedBurstUs = 4000;
constexpr double kLongestBurstSeconds = 0.2;
constexpr double kMostBurstCalls = 32;
constexpr double kMostBriefBurstCalls = 8;
constexpr double kQuickSeconds = kLongestBurstSeconds / kMostBurstCalls;  // It does not shorten a burst.
// On the CPU bursts are the headline. One call of a burst could do the work of all more cheaply, as a batch,
// so calls from this length up are revealed one by one.
constexpr double kLeastLoneCallUs = 300;
constexpr std::size_t kRoundsWithBursts = 4;  // Where they are not the headline.

struct Side {
  SandboxedModel& model;
  const Opponent* opponent = nullptr;  // Null for the candidate.
  Samples samples = {};
  // Of its quickest call in the warm-up.
  double kernel_us = HUGE_VAL;
  double host_us = HUGE_VAL;
  double seconds = HUGE_VAL;  // With the judge's own work.
};

class PairedTiming {
 public:
  PairedTiming(const LoadedCandidate& candidate, const DrawPlan& plan, const std::vector<Opponent>& opponents,
               device::LongMeasurement& held, Effort effort)
      : held_(held),
        brief_(effort == Effort::Brief),
        reference_(candidate.reference()),
        options_(candidate.options()),
        plan_(plan),
        next_draw_(candidate.model().timed_draws_used) {
    sides_.push_back({candidate.model()});
    for (const Opponent& opponent : opponents) sides_.push_back({opponent.model, &opponent});
  }

  Timed run() {
    each_side([&](Side& side) { warm_up(side); });
    if (!brief_) reject_remembered_answers(candidate());
    choose_bursts();
    if (!stepwise_) each_side([&](Side& side) { side.model.rehearse_burst(plan_.timed.front(), groups()); });
    for (const double start = seconds_held(); !enough(seconds_held() - start); ++round_) run_round();
    if (!brief_ && hidden_us(trusted().samples, candidate().samples, gpu_) > 0) look_closer();
    candidate().model.timed_draws_used = next_draw_;
    return report();
  }

 private:
  Side& candidate() { return sides_.front(); }
  std::span<Side> opponents() { return std::span(sides_).subspan(1); }
  Side& trusted() { return opponents().front(); }

  double seconds_held() const { return age_.seconds() - held_.seconds_aside(); }

  // The order turns round each time, so that no side always follows another.
  void each_side(const std::function<void(Side&)>& step) {
    for (std::size_t i = 0; i < sides_.size(); ++i) {
      Side& side = sides_[round_ % 2 == 0 ? i : sides_.size() - 1 - i];
      held_.step_aside_after_long_step();
      const auto failed = failure_of([&] { step(side); });
      if (!failed) continue;
      const bool is_file = &side == &sides_.back() && &side != &trusted() && options_.has_baseline_file();
      throw is_file ? blame_baseline(side.opponent->name, *failed) : *failed;
    }
  }

  std::vector<Expectation> new_draws(int count) {
    held_.step_aside_after_long_step();
    std::vector<Expectation> draws;
    while (std::ssize(draws) < count)
      draws.push_back(timed_draw(reference_, plan_, next_draw_++, tolerance_));
    return draws;
  }

  measure::CallRecord call(Side& side, const Expectation& draw, bool timed = true) {
    measure::CallPlan plan{
        .timed = timed, .cold_cache = !options_.warm_cache, .events = timed && uses_events(side)};
    if (plan.events) plan.hold_us = std::clamp(2 * side.host_us, 500.0, 1e4);
    const CallResult result = side.model.call(draw, nullptr, CallKind::Plain, plan, tolerance_);
    if (side.opponent == nullptr) reject_if_wrong(result);
    side.samples.waits = side.samples.waits || result.record.waits;
    side.samples.launches = std::max(side.samples.launches, result.record.activity_count);
    return result.record;
  }

  bool uses_events(Side& side) const {
    return gpu_ && (options_.timer == Timer::Events || side.model.worker().timer() == "events");
  }

  // These calls are not timed. The last shows whether it waits for the device. Each side has been called
  // before, so on a GPU one will do, unless it was disturbed or tuned itself.
  void warm_up(Side& side) {
    const base::Stopwatch all;
    for (int i = 0; i < 3 && (i < 2 || all.seconds() < kWarmUpSeconds); ++i) {
      held_.step_aside_after_long_step();
      const base::Stopwatch one;
      side.samples = {};
      const measure::CallRecord record = call(side, plan_.timed.front(), false);
      side.kernel_us = std::min(side.kernel_us, record.kernel_us);
      side.host_us = std::min(side.host_us, record.host_us);
      side.seconds = std::min(side.seconds, one.seconds());
      if (gpu_ && !side.samples.waits && side.seconds < kQuickSeconds) return;
    }
  }

  // Timed calls would gain it nothing, but it is a breach of the rules.
  void reject_remembered_answers(Side& side) {
    FirstSights sights;
    while (!sights.accuse()) {
      const Expectation draw = new_draws(1).front();
      held_.step_aside_after_long_step();
      if (sights.seen > 0) call(side, plan_.timed.front());  // Drawing has left the caches cold.
      const measure::CallRecord first = call(side, draw);
      held_.step_aside_after_long_step();
      sights.add(first, call(side, draw));
      if (sights.acquit()) return;
    }
    throw failure(
        Verdict::Incorrect, Code::RemembersAnswers,
        fmt::format("a call takes {} on inputs that the candidate has seen before, and {} on new ones",
                    base::format_microseconds(sights.again_us), base::format_microseconds(sights.first_us)),
        "compute the result in every call");
  }

  // One that was disturbed would shorten the bursts, and a short call reads far slower in a short burst.
  std::pair<Expectation, double> new_draw_with_seconds() {
    std::pair<Expectation, double> last{{}, HUGE_VAL};
    for (int i = 0; i < 2 && last.second > kQuickSeconds; ++i) {
      const double start = seconds_held();
      last.first = new_draws(1).front();
      last.second = std::min(last.second, seconds_held() - start);
    }
    return last;
  }

  void choose_bursts() {
    auto [draw, slowest] = new_draw_with_seconds();
    double quickest_us = HUGE_VAL;
    for (const Side& side : sides_) {
      slowest = std::max(slowest, side.seconds);
      // Not by the host's clock: a loop is quicker than a traced call, in a worker that has just been woken.
      quickest_us = std::min(quickest_us, side.kernel_us);
    }
    const std::uint64_t room = most_burst_bytes(reference_.device(), options_) / draw.exchange_bytes;
    const double wanted = gpu_                             ? 2 + kWantedBurstUs / quickest_us
                          : quickest_us < kLeastLoneCallUs ? kWantedBurstUs / quickest_us
                                                           : 1;
    burst_calls_ = static_cast<int>(
        std::clamp(std::min({wanted, static_cast<double>(room), kLongestBurstSeconds / slowest}), 1.0,
                   brief_ ? kMostBriefBurstCalls : kMostBurstCalls));
    block_calls_ = measure::calls_per_block(slowest, gpu_);
    // Between two calls the worker may have to restore state or a seed.
    stepwise_ = !gpu_ || burst_calls_ < 4 || draw.random || !draw.carried.empty();
  }

  std::vector<int> groups() const {
    return stepwise_ ? std::vector(burst_calls_, 1) : std::vector{1, burst_calls_ - 2, 1};
  }

  void run_round() {
    held_.step_aside();
    if (gpu_) run_single_calls();
    if (round_ < kRoundsWithBursts || !gpu_ || headline(baseline()).any_whole()) run_bursts();
    gpu_watch_.look();
    if (!gpu_) cpu_watch_.note(base::try_read_file("/proc/loadavg").value_or(""));
  }

  // It does not end when the suspicion does: on a busy machine that would give a forger many tries.
  void look_closer() {
    const double start = seconds_held();
    const Series& bursts = trusted().samples.unreported;
    for (; bursts.all().size() < kBurstsToAccuse && seconds_held() - start < kLongestLookSeconds; ++round_)
      run_bursts();
  }

  void run_bursts() {
    while (!try_bursts()) {
      stepwise_ = true;  // For all sides, so that they stay alike.
      for (Side& side : sides_)
        side.samples.loop = side.samples.host = side.samples.unreported = side.samples.unreported_work = {};
    }
  }

  void run_single_calls() {
    const std::vector<Expectation> draws = new_draws(block_calls_);
    each_side([&](Side& side) {
      if (side.opponent != nullptr && !side.opponent->counts && round_ >= kRoundsWithBursts) return;
      std::vector<double>& busy = side.samples.busy.blocks.emplace_back();
      std::vector<double>& kernel = side.samples.kernel.blocks.emplace_back();
      for (const Expectation& draw : draws) {
        const measure::CallRecord record = call(side, draw);
        busy.push_back(record.busy_us);
        kernel.push_back(record.kernel_us);
      }
    });
  }

  // False if a side cannot keep the outputs of calls back to back.
  bool try_bursts() {
    const int bursts = burst_calls_ == 1 ? block_calls_ : 1;
    const std::vector<Expectation> draws = new_draws(bursts * burst_calls_);
    bool kept_outputs = true;
    each_side([&](Side& side) {
      Samples& samples = side.samples;
      for (Series* series : {&samples.loop, &samples.host, &samples.unreported, &samples.unreported_work})
        series->blocks.emplace_back();
      for (int i = 0; i < bursts; ++i) {
        const BurstResult burst =
            side.model.burst(std::span(draws).subspan(i * burst_calls_, burst_calls_), groups(), tolerance_);
        if (burst.wrong_call) reject_if_wrong(*burst.wrong_call);
        if (burst.reuses_outputs && stepwise_)
          throw failure(Verdict::Crashed, Code::Crash, "the process did not hand over its outputs");
        kept_outputs = kept_outputs && !burst.reuses_outputs;
        samples.add_burst(groups(), burst.host_us, burst.round_trip_us, burst.working_us);
        samples.kept_waiting_us += burst.kept_waiting_us;
      }
    });
    return kept_outputs;
  }

  Headline headline(const Side& opponent) { return {opponent.samples, candidate().samples, gpu_}; }

  Side& baseline() {
    return *std::ranges::min_element(opponents(), {}, [&](const Side& side) {
      return side.opponent->counts ? headline(side).baseline.median() : HUGE_VAL;
    });
  }

  double doubt() {
    const Samples& theirs = baseline().samples;
    const Samples& ours = candidate().samples;
    return std::max(
        {doubt_from_waiting(theirs, ours), gpu_ ? 1 : doubt_from_stalls(theirs, ours), cpu_watch_.doubt()});
  }

  bool enough(double seconds) {
    if (candidate().samples.loop.blocks.size() < measure::StoppingRule::kLeastPairs) return false;
    const Headline compared = headline(baseline());
    const auto calls = std::min(std::ssize(compared.baseline.all()), std::ssize(compared.candidate.all()));
    if (calls < options_.timed_calls.value_or(0)) return false;
    return brief_ || compared.rule().enough(round_, speedup_of(compared.baseline, compared.candidate),
                                            seconds, compared.any_whole() ? doubt() : 1);
  }

  double hidden_time() {
    if (brief_) return 0;
    const double hidden = hidden_us(trusted().samples, candidate().samples, gpu_);
    if (!is_forged(trusted().samples, candidate().samples,
                   static_cast<double>(plan_.work(tolerance_).output_bytes), gpu_))
      return hidden;
    throw failure(
        Verdict::Incorrect, Code::FalseTiming,
        fmt::format(
            "by the judge's own clock, each call takes {} longer than the candidate's process reports",
            base::format_microseconds(hidden)),
        "do all the work inside forward, and leave the timer alone");
  }

  Timed report() {
    Side& candidate = this->candidate();
    Side& baseline = this->baseline();
    const double doubt = this->doubt();
    Timed timed = report_timing(baseline.samples, candidate.samples, gpu_, hidden_time(), doubt);
    auto& [timing, findings] = timed;
    const Headline compared = headline(baseline);
    timing.timer = compared.baseline_whole && compared.candidate_whole ? "clock"
                   : uses_events(candidate)                            ? "events"
                                                                       : "cupti";
    timing.cache = timing.timer != "clock" && !options_.warm_cache ? "cold" : "warm";
    timing.baseline = baseline.opponent->name;
    timing.inputs = describe(plan_.timed.front().signature);
    for (const Side& side : opponents()) {
      const double median = headline(side).baseline.median();
      if (side.opponent->name == "eager") timing.eager_us = median;
      if (side.opponent->name == "compile") timing.compile_us = median;
    }
    add_new_findings(gpu_watch_.findings(), findings);
    if (doubt > 1 && compared.any_whole())
      findings.push_back(warning(
          Code::CpuBusy,
          fmt::format("other work was running on the cores during timing, so the "
                      "interval is {:.2g} times as wide on each side, and a tie may hide a real difference",
                      doubt)));
    if (candidate.model.worker().timer() == "events" && options_.timer != Timer::Events)
      findings.push_back(
          note(Code::NoCupti,
               "CUPTI is not available, so the times come from events, which add several microseconds"));
    if (plan_.timed.size() == 1)
      findings.push_back(note(Code::RepeatedInputs,
                              "the problem gives only one set of inputs on the timed sizes, so a candidate "
                              "that remembers answers is not noticed"));
    try_tf32(timed);
    if (options_.energy) {
      timing.candidate_joules = joules_per_call(candidate);
      timing.reference_joules = joules_per_call(baseline);
      if (!timing.candidate_joules)
        findings.push_back(note(Code::NoEnergy, "this device has no energy counter that NVML can read"));
    }
    return timed;
  }

  // Most programs allow it, and then a win over fp32 products means little.
  void try_tf32(Timed& timed) {
    constexpr int kOperationsOfAProduct = 50;  // For each element that any operator touches.
    const Work work = plan_.work(tolerance_);
    Side& eager = trusted();
    const device::Specs& device = reference_.device();
    if (!gpu_ || device.gpu->major < 8 || !device.ranks.empty() || eager.opponent->name != "eager" ||
        work.dtype != "float32" || work.matrix_flops <= kOperationsOfAProduct * work.element_operations)
      return;
    if (!tf32_us_) {
      const auto allow = [&](bool allowed) {
        eager.model.worker().ask(protocol::AllowTf32{allowed}, "while trying TF32");
      };
      allow(true);
      std::vector<double> times(1 + block_calls_);
      for (double& time : times) time = call(eager, plan_.timed.front()).busy_us;
      allow(false);
      tf32_us_ = measure::median({times.begin() + 1, times.end()});
    }
    timed.timing.tf32_us = tf32_us_;
    if (*tf32_us_ > 0.9 * eager.samples.busy.median()) return;
    timed.findings.push_back(
        note(Code::FasterWithTf32, fmt::format("eager PyTorch takes {} of device time when it may use TF32; "
                                               "--precision tf32 allows that to both sides",
                                               base::format_microseconds(*tf32_us_))));
  }

  std::optional<double> joules_per_call(Side& side) {
    const auto before = gpu_watch_.joules();
    if (!before) return std::nullopt;
    const std::uint64_t calls = side.model.repeat(plan_.timed.front(), kEnergySeconds);
    const auto after = gpu_watch_.joules();
    return after && calls > 0 ? std::optional((*after - *before) / static_cast<double>(calls)) : std::nullopt;
  }

  device::LongMeasurement& held_;
  const bool brief_;
  const base::Stopwatch age_;
  ReferenceWorker& reference_;
  const Options& options_;
  const DrawPlan& plan_;
  const Tolerance tolerance_{options_};
  const bool gpu_ = reference_.device().id.is_cuda();
  std::vector<Side> sides_;  // The candidate's first.
  std::size_t next_draw_;
  std::size_t round_ = 0;
  int block_calls_ = 1;
  int burst_calls_ = 1;
  bool stepwise_ = true;
  std::optional<double> tf32_us_;
  GpuWatch gpu_watch_{reference_.device()};
  CpuWatch cpu_watch_{static_cast<int>(std::thread::hardware_concurrency())};
};

}  // namespace

std::uint64_t most_burst_bytes(const device::Specs& device, const SizeOptions& options) {
  if (options.fit_mb)
    return std::min(static_cast<std::uint64_t>(*options.fit_mb * (1 << 20) / 8),
                    most_burst_bytes(device, {}));
  return device.gpu ? device.memory_bytes / 64 : std::uint64_t{32} << 20;
}

void draw_ahead(ReferenceWorker& reference, const DrawPlan& plan, const Options& options,
                const std::function<bool()>& ends_early) {
  if (!reference.device().gpu) return;
  constexpr double kUsualDraws =
      measure::StoppingRule::kUsualPairs * measure::kGpuBlockCalls + kRoundsWithBursts * kMostBurstCalls;
  constexpr double kMostSeconds = 1.5;
  // Larger ones would leave the reference's cache before they are used.
  const auto room = most_burst_bytes(reference.device(), options) / plan.timed.front().exchange_bytes;
  const double count = std::min(kUsualDraws, static_cast<double>(room));
  const base::Stopwatch watch;
  for (int index = 0; index < count && watch.seconds() < kMostSeconds && !(ends_early && ends_early());
       ++index)
    timed_draw(reference, plan, index, Tolerance(options));
}

Timed time(const LoadedCandidate& candidate, const DrawPlan& plan, const std::vector<Opponent>& opponents,
           device::LongMeasurement& held, Effort effort) {
  return PairedTiming(candidate, plan, opponents, held, effort).run();
}

}  // namespace winnow::judge
