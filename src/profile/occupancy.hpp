#pragma once

#include <array>

#include "device/specs.hpp"
#include "measure/activity.hpp"

namespace winnow::profile {

enum class Limiter { Warps, Registers, SharedMemory, Blocks };
constexpr auto names(Limiter) { return std::array{"warps", "registers", "shared_memory", "blocks"}; }

// How much of the GPU a launch can fill. It follows from the launch's shape, and needs no counters.
struct Occupancy {
  double theoretical = 0;  // In percent of a multiprocessor's warps.
  Limiter limiter = Limiter::Warps;
  double waves = 0;  // The grid over the blocks that the GPU holds at once.
};

Occupancy occupancy_of(const measure::Activity& launch, const device::GpuSpecs& gpu);

}  // namespace winnow::profile
