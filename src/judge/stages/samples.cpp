#include "judge/stages/samples.hpp"

#include <algorithm>
#include <numeric>

namespace winnow::judge {
namespace {

// These are what hostile code can hide in each call, so docs/reference/security.md names them.
constexpr double kWarmUpCreditUs = 20;  // A core that has slept needs some 500 µs for its first call.
constexpr double kClockSlackUs = 15;
constexpr double kClockSlackShare = 0.02;
constexpr double kHandOverMargin = 1.25;
constexpr double kLaunchSlackUs = 60;  // One launch from Python's slower DSLs.

constexpr double kFirstSightFactor = 1.25;

double share_kept_waiting(const Samples& side) { return std::min(side.kept_waiting_us / side.burst_us, 1.0); }

}  // namespace

std::vector<double> Series::all() const {
  std::vector<double> values;
  for (const auto& block : blocks) values.insert(values.end(), block.begin(), block.end());
  return values;
}

Series Series::plus(double microseconds) const {
  Series later = *this;
  for (auto& block : later.blocks) {
    for (double& value : block) value += microseconds;
  }
  return later;
}

measure::Ratio speedup_of(const Series& baseline, const Series& candidate) {
  std::vector<double> theirs;
  std::vector<double> ours;
  for (std::size_t i = 0; i < std::min(baseline.blocks.size(), candidate.blocks.size()); ++i) {
    theirs.push_back(measure::median(baseline.blocks[i]));
    ours.push_back(measure::median(candidate.blocks[i]));
  }
  return measure::paired_ratio(theirs, ours);
}

measure::Ratio widened(const measure::Ratio& ratio, double doubt) {
  return {ratio.value, ratio.low / doubt, ratio.high * doubt};
}

void Samples::add_burst(const std::vector<int>& groups, const std::vector<double>& host_us,
                        double round_trip_us, double working_us) {
  const int calls = std::accumulate(groups.begin(), groups.end(), 0);
  const double reported = std::accumulate(host_us.begin(), host_us.end(), 0.0);
  // Only the mean is safe: any call of a burst can read the inputs of the others, and do their work.
  double each = reported / calls;
  const bool stepwise = calls == std::ssize(groups);
  if (!stepwise) {
    // The lone call holds what a long loop pays only once: the start on an idle device, and the wait at the
    // end.
    const double mean = host_us[1] / groups[1];
    const double further_call = (host_us[1] - host_us[2]) / (groups[1] - 1);
    each = std::max(std::clamp(further_call, 0.75 * mean, mean), each - kWarmUpCreditUs);
  }
  loop.blocks.back().insert(loop.blocks.back().end(), calls, each);
  host.blocks.back().push_back(stepwise ? each : host_us.back());
  unreported.blocks.back().push_back((round_trip_us - reported) / calls);
  unreported_work.blocks.back().push_back((working_us - reported) / calls);
  burst_us += round_trip_us;
}

double hidden_us(const Samples& trusted, const Samples& candidate, bool gpu) {
  // On the CPU the hand-over is a copy, which takes one process longer than another for a whole timing.
  const double surely = measure::quantile(candidate.unreported.all(), 0.25) -
                        (gpu ? 1 : kHandOverMargin) * measure::quantile(trusted.unreported.all(), 0.75);
  // On a busy machine, waiting for a core drowns that difference. The quickest hand-over has waited least.
  const double hand_over = std::max(measure::quantile(trusted.unreported.all(), 0),
                                    measure::quantile(trusted.unreported_work.all(), 0.75));
  const double worked =
      measure::quantile(candidate.unreported_work.all(), 0.25) - kHandOverMargin * hand_over;
  const double slack = kClockSlackUs + kClockSlackShare * candidate.loop.median();
  if (std::max(surely, worked) < slack) {
    // Hiding in fewer than a quarter of the bursts wins nothing, since the speedup's mean is trimmed.
    const double often = measure::quantile(candidate.unreported_work.all(), 0.75);
    const double rarely = std::max(hand_over, measure::quantile(trusted.unreported_work.all(), 0.95));
    return often - 2 * rarely < slack ? 0 : often;
  }
  // A process that hides much may also have skipped the hand-over, and spent that time on work.
  const double excess = std::max(candidate.unreported.median() - trusted.unreported.median(), worked);
  return std::min(2 * excess, candidate.unreported.median());
}

bool is_forged(const Samples& trusted, const Samples& candidate, double output_bytes, bool gpu) {
  constexpr double kSlackUs = 5000;  // A busy machine can keep a woken process waiting this long, every time.
  const double packing_us = (gpu ? 1e-4 : 1e-2) * output_bytes;  // Of an output with awkward strides.
  // The least, because a busy machine only ever adds.
  const double least = measure::quantile(candidate.unreported.all(), 0);
  const double waiting_us = candidate.kept_waiting_us / static_cast<double>(candidate.loop.all().size());
  return least >
         2 * trusted.unreported.median() + packing_us + kSlackUs + waiting_us + candidate.loop.median() / 2;
}

double unexplained_us(double baseline_loop, double baseline_device, double candidate_loop,
                      double candidate_device) {
  // Under a lasting load the clock may be lower, and calls one after another find other caches.
  constexpr double kDeviceMargin = 1.1;
  constexpr double kHostMargin = 1.25;
  const double launching = kHostMargin * std::max(baseline_loop - baseline_device, 0.0) + kLaunchSlackUs;
  return std::max(candidate_loop - kDeviceMargin * candidate_device - launching, 0.0);
}

bool is_slower_at_first_sight(const measure::CallRecord& first, const measure::CallRecord& again) {
  const bool on_device = first.busy_us != first.host_us;
  return (on_device && first.busy_us > kFirstSightFactor * again.busy_us + 1) ||
         first.host_us > kFirstSightFactor * again.host_us + 100;
}

void FirstSights::add(const measure::CallRecord& first, const measure::CallRecord& again) {
  ++seen;
  if (is_slower_at_first_sight(first, again)) {
    first_us = first.host_us;
    again_us = again.host_us;
  } else {
    ++no_slower;
  }
}

double doubt_from_waiting(const Samples& baseline, const Samples& candidate) {
  constexpr double kUsualShare = 0.1;  // Waking up takes a moment on an idle machine too.
  const double most = std::max(share_kept_waiting(baseline), share_kept_waiting(candidate));
  return most > kUsualShare ? 1 + 2 * most : 1;
}

double doubt_from_stalls(const Samples& baseline, const Samples& candidate) {
  constexpr double kMostDoubt = 20;  // The waits of several threads can add up to the whole.
  const Samples& slower = baseline.loop.median() > candidate.loop.median() ? baseline : candidate;
  const double share = share_kept_waiting(slower);
  // Twice, because a thread spins while it waits for another, and that counts as running.
  return std::clamp(2 * share / std::max(1 - share, 1 / kMostDoubt), 1.0, kMostDoubt);
}

}  // namespace winnow::judge
