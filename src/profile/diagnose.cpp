#include <fmt/core.h>

#include <cmath>
#include <set>

#include "base/text.hpp"
#include "profile/stages.hpp"

namespace winnow::profile {
namespace {

constexpr std::size_t kMostHints = 3;
constexpr double kShareThatMatters = 0.05;
constexpr double kLeastGain = 1.05;

// Identical code in two processes differs by `margin`, however many calls are timed.
double noise_of(const Observations& seen) {
  const measure::Summary& span = seen.timing.candidate.span;
  const double margin = seen.device.gpu ? 0.03 : 0.1;
  constexpr double kTimerSteps = 0.15;  // In microseconds. A launch floor wanders by a few steps of 32 ns.
  return std::max({margin * span.median, 3 * measure::standard_error(span), kTimerSteps});
}

// What a call's kernels moved to or from DRAM, if they were all counted, each on a cold cache.
std::optional<double> dram_bytes(const Profile& profile, double Counters::*direction) {
  if (profile.kernels.empty() || profile.seen.timing.cache != "cold") return std::nullopt;
  double bytes = 0;
  for (const Kernel& kernel : profile.kernels) {
    if (!kernel.counters) return std::nullopt;
    bytes += kernel.calls * (*kernel.counters).*direction;
  }
  return bytes;
}

// A kernel that skips masked values or unused rows has shown that they need not be read.
judge::LeastTime least_time_of(const Profile& profile) {
  constexpr double kClearlyLess = 0.8;
  judge::Work work = profile.seen.work;
  const auto read = dram_bytes(profile, &Counters::dram_read_bytes);
  const bool reads_less = read && *read < kClearlyLess * static_cast<double>(work.bytes - work.output_bytes);
  if (reads_less) work.bytes = work.output_bytes + static_cast<std::uint64_t>(*read);
  judge::LeastTime least = judge::least_time(work, profile.seen.timing, profile.seen.ceilings);
  least.overcounted |= reads_less;
  return least;
}

Hint stop_hint(const Profile& profile, const char* why) {
  std::string text = fmt::format(
      "Stop here: {} against a least possible {}, {}.", base::format_microseconds(profile.time_us),
      base::format_microseconds(std::min(profile.least.us(), profile.time_us)), why);
  const auto outputs = static_cast<double>(profile.seen.work.output_bytes);
  const auto written = dram_bytes(profile, &Counters::dram_write_bytes);
  if (written && profile.bound == Bound::Memory && outputs / 2 - *written > profile.least.bytes / 20) {
    text += fmt::format(
        " That floor is soft: it counts {} of outputs, and all but {} stay in L2. So tuning may still find a "
        "few percent.",
        base::format_bytes(outputs), base::format_bytes(*written));
  }
  return {"stop", std::move(text)};
}

std::vector<std::pair<std::string, double>> comparable_figures(const Kernel& kernel) {
  std::vector<std::pair<std::string, double>> figures;
  if (kernel.occupancy) figures = {{"registers", kernel.launch.registers}, {"blocks", kernel.blocks()}};
  if (const auto& counters = kernel.counters) {
    figures.insert(figures.end(),
                   {{"DRAM MB", (counters->dram_read_bytes + counters->dram_write_bytes) / 1e6},
                    {"occupancy %", counters->achieved_occupancy},
                    {"eligible warps", counters->eligible_warps},
                    {"sectors a load", counters->loads.sectors_per_request()},
                    {"sectors a store", counters->stores.sectors_per_request()},
                    {"bank conflicts", counters->bank_conflicts}});
  }
  return figures;
}

}  // namespace

bool Profile::slower() const {
  const judge::Timing& timing = seen.timing;
  return timing.outcome == measure::Outcome::Slower ||
         (timing.loop && timing.loop->outcome == measure::Outcome::Slower);
}

bool Profile::has_counters() const {
  return std::any_of(kernels.begin(), kernels.end(),
                     [](const Kernel& kernel) { return kernel.counters.has_value(); });
}

Shares Profile::stalls() const {
  Shares all;
  double counted = 0;
  for (const Kernel& kernel : kernels) {
    if (!kernel.counters) continue;
    counted += kernel.share;
    for (const auto& [reason, percent] : kernel.counters->stalls) all[reason] += kernel.share * percent;
  }
  for (auto& stall : all) stall.second /= counted;
  return counted > 0 ? all : Shares{};
}

std::vector<Hint> choose_hints(const Profile& profile) {
  if (profile.at_limit()) return {stop_hint(profile, "and the rest is within the noise")};
  std::vector<Hint> found;
  add_call_hints(profile, found);
  if (!profile.seen.device.gpu) add_cpu_hints(profile, found);
  for (const Kernel& kernel : profile.kernels) {
    if (kernel.occupancy && kernel.launch.own && kernel.share >= kShareThatMatters)
      add_kernel_hints(profile, kernel, found);
  }
  std::stable_sort(found.begin(), found.end(),
                   [](const Hint& a, const Hint& b) { return a.saved_us > b.saved_us; });

  std::vector<Hint> chosen;
  std::set<std::string> codes;
  for (Hint& hint : found) {
    const double after_us = std::max(profile.least.us(), profile.time_us - hint.saved_us);
    hint.gain = profile.time_us / after_us;
    const bool shows = hint.gain >= kLeastGain && profile.time_us - after_us > profile.noise_us;
    if (shows && chosen.size() < kMostHints && codes.insert(hint.code).second)
      chosen.push_back(std::move(hint));
  }
  if (auto hint = host_overhead_hint(profile)) {
    if (chosen.size() == kMostHints) chosen.pop_back();
    chosen.push_back(std::move(*hint));
  }
  if (chosen.empty() && profile.slower()) return {keep_going_hint(profile)};
  constexpr double kNearEnough = 0.8;
  if (chosen.empty() && (profile.sol() >= kNearEnough || profile.bound == Bound::Launch))
    return {stop_hint(profile, "and no figure points at a way to the rest")};
  return chosen;
}

Change change_since(const Profile& before, const Profile& after) {
  Change change{.before_us = before.time_us, .noise_us = std::max(before.noise_us, after.noise_us)};
  if (std::abs(after.time_us - before.time_us) > change.noise_us)
    change.trend = after.time_us < before.time_us ? Trend::Better : Trend::Worse;
  if (before.launches != after.launches)
    change.figures.push_back({"launches", 1.0 * before.launches, 1.0 * after.launches});
  if (before.kernels.empty() || after.kernels.empty()) return change;
  const auto earlier = comparable_figures(before.kernels.front());
  const auto later = comparable_figures(after.kernels.front());
  constexpr double kMoved = 0.1;
  for (std::size_t i = 0; i < std::min(earlier.size(), later.size()); ++i) {
    if (std::abs(later[i].second - earlier[i].second) >
        kMoved * std::max({earlier[i].second, later[i].second, 1.0}))
      change.figures.push_back({later[i].first, earlier[i].second, later[i].second});
  }
  return change;
}

Profile diagnose(Observations observations, const base::Source& candidate, const Profile* previous) {
  Profile profile{std::move(observations)};
  const Observations& seen = profile.seen;
  profile.time_us = seen.timing.candidate.span.median;
  profile.noise_us = noise_of(seen);
  profile.launches = static_cast<int>(seen.activities.size());
  // Where one side gives a GPU nothing to do, the judge times both by the host's clock.
  if (profile.launches > 1 || (seen.device.gpu && seen.timing.timer == "clock"))
    profile.gaps_us = std::max(0.0, profile.time_us - seen.timing.candidate.kernel.median);
  profile.kernels = list_kernels(seen, candidate);
  profile.least = least_time_of(profile);
  Limit limit = find_limit(profile);
  profile.bound = limit.bound;
  profile.evidence = std::move(limit.evidence);
  profile.hints = choose_hints(profile);
  profile.guides = choose_guides(profile);
  if (previous != nullptr) profile.change = change_since(*previous, profile);
  return profile;
}

}  // namespace winnow::profile
