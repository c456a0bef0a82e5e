#include <fmt/core.h>

#include "base/text.hpp"
#include "profile/stages.hpp"

namespace winnow::profile {
namespace {

using base::format_microseconds;

constexpr double kSaturated = 0.6;  // From this share of a ceiling on, that ceiling is the limit.
constexpr double kCpuSaturated = 0.4;
// A kernel this many launch floors long has had time for little more than a load that depends on another.
constexpr double kTinyKernel = 2;
constexpr double kCpuCallUs = 25;  // What Python, the dispatcher and an allocation take with cold caches.

std::string traffic_evidence(const Profile& profile) {
  return fmt::format("the {} that must move go at {:.0f}% of the measured {:.0f} GB/s",
                     base::format_bytes(profile.least.bytes), 100 * profile.least.memory_us / profile.time_us,
                     profile.least.bandwidth_gb_s);
}

std::string arithmetic_evidence(const Profile& profile) {
  return fmt::format("the {:.3g} operations go at {:.0f}% of the measured {:.0f} GFLOP/s",
                     profile.least.operations, 100 * profile.least.compute_us / profile.time_us,
                     profile.least.peak_gflops);
}

std::optional<Limit> limit_by_ceilings(const Profile& profile, double saturated) {
  const judge::LeastTime& least = profile.least;
  if (least.floor() == judge::Floor::Launch || least.us() < saturated * profile.time_us) return std::nullopt;
  return least.floor() == judge::Floor::Memory ? Limit{Bound::Memory, traffic_evidence(profile)}
                                               : Limit{Bound::Compute, arithmetic_evidence(profile)};
}

std::optional<Limit> limit_by_launches(const Profile& profile) {
  if (profile.gaps_us > profile.time_us / 2) {
    return Limit{Bound::Launch,
                 fmt::format("the GPU idles for {} of the call, {}", format_microseconds(profile.gaps_us),
                             profile.launches > 1 ? fmt::format("between {} launches", profile.launches)
                                                  : "which is timed on the host")};
  }
  const double launch_us =
      profile.seen.device.gpu ? kTinyKernel * profile.seen.ceilings.round_trip_us : kCpuCallUs;
  const int launches = std::max(profile.launches, 1);
  if (profile.time_us - profile.gaps_us > launches * launch_us) return std::nullopt;
  return Limit{
      Bound::Launch,
      fmt::format("{} takes {}, against a floor of {}; only {} must move",
                  launches == 1 ? "the call" : fmt::format("each of {} launches", launches),
                  format_microseconds(profile.time_us / launches),
                  format_microseconds(profile.least.launch_us), base::format_bytes(profile.least.bytes))};
}

Limit limit_by_counters(const Kernel& kernel) {
  const Counters& counters = *kernel.counters;
  const auto memory = ranked(counters.memory_use).front();
  auto compute = ranked(counters.pipe_use).front();
  const bool moves_data = compute.first == "load/store";
  compute.first = "the " + compute.first + " pipe";
  if (counters.issue_use > compute.second + 10 && !moves_data)
    compute = {"instruction issue", counters.issue_use};
  const auto busiest = memory.second >= compute.second ? memory : compute;
  const std::string use = fmt::format("{} at {:.0f}% of its peak", busiest.first, busiest.second);
  if (busiest.second >= 100 * kSaturated) {
    return {busiest == memory || moves_data ? Bound::Memory : Bound::Compute,
            fmt::format("{} runs {}", kernel.short_name(), use)};
  }
  const auto stall = ranked(counters.stalls).front();
  return {Bound::Latency,
          fmt::format("{} saturates nothing (the busiest is {}); its warps spend {:.0f}% of their time in {}",
                      kernel.short_name(), use, stall.second, stall.first)};
}

Limit limit_far_from_ceilings(const Profile& profile) {
  const std::string distance = profile.least.compute_us > profile.least.memory_us
                                   ? arithmetic_evidence(profile)
                                   : traffic_evidence(profile);
  if (profile.seen.device.gpu)
    return {Bound::Latency, distance + "; without counters, waiting cannot be told from wasted work"};
  return {Bound::Compute, distance + ", so the time goes into instructions"};
}

}  // namespace

Limit find_limit(const Profile& profile) {
  if (auto limit = limit_by_ceilings(profile, profile.seen.device.gpu ? kSaturated : kCpuSaturated))
    return *limit;
  if (auto limit = limit_by_launches(profile)) return *limit;
  if (!profile.kernels.empty()) {
    const Kernel& longest = profile.kernels.front();
    if (longest.counters) return limit_by_counters(longest);
    if (longest.launch.kind != measure::ActivityKind::Kernel) {
      return {Bound::Memory,
              fmt::format("{:.0f}% of the device time is a {}", 100 * longest.share, longest.launch.name)};
    }
  }
  return limit_far_from_ceilings(profile);
}

}  // namespace winnow::profile
