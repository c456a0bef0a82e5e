#include "profile/roofline.hpp"

#include <fmt/core.h>

namespace winnow::profile {

RooflinePoint roofline_point(const Profile& profile) {
  constexpr double kNearlyAll = 0.95;
  RooflinePoint point{.counted = true};
  double share = 0;
  for (const Kernel& kernel : profile.kernels) {
    if (!kernel.counters) continue;
    share += kernel.share;
    point.bytes += kernel.calls * (kernel.counters->dram_read_bytes + kernel.counters->dram_write_bytes);
    point.flops += kernel.calls * kernel.counters->flops;
  }
  if (share < kNearlyAll || point.bytes == 0) return {profile.least.bytes, profile.least.operations};
  if (profile.seen.work.matrix_flops > 0 && profile.least.operations > 0)
    point.flops = profile.least.operations;
  return point;
}

std::string method_of(const Profile& profile) {
  const judge::Timing& timing = profile.seen.timing;
  return fmt::format("median of {} calls, timer {}, {} cache; ceilings measured on {}; {}",
                     timing.candidate.span.samples, timing.timer, timing.cache, profile.seen.device.name,
                     roofline_point(profile).counted
                         ? "bytes and counters from one more call under Nsight Compute"
                         : "bytes and operations counted from the reference");
}

}  // namespace winnow::profile
