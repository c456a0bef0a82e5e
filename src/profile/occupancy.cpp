#include "profile/occupancy.hpp"

#include <cmath>

namespace winnow::profile {

Occupancy occupancy_of(const measure::Activity& launch, const device::GpuSpecs& gpu) {
  constexpr double kWarp = 32;
  constexpr double kRegisterUnit = 256;  // A warp gets registers in such lots, from one of four partitions.
  constexpr double kPartitions = 4;
  constexpr double kSharedUnit = 128;
  const auto rounded_up = [](double value, double unit) {
    return std::max(1.0, std::ceil(value / unit)) * unit;
  };

  const double warps = rounded_up(1.0 * launch.block[0] * launch.block[1] * launch.block[2], kWarp) / kWarp;
  const double most_warps = gpu.max_threads_per_multiprocessor / kWarp;
  const double warps_by_registers =
      kPartitions * std::floor(gpu.registers_per_multiprocessor / kPartitions /
                               rounded_up(launch.registers * kWarp, kRegisterUnit));
  const double shared =
      rounded_up(1.0 * launch.shared_bytes + gpu.reserved_shared_bytes_per_block, kSharedUnit);
  // In the order of Limiter, so that a full multiprocessor is limited by its warps.
  const std::array blocks{std::floor(most_warps / warps), std::floor(warps_by_registers / warps),
                          std::floor(gpu.shared_bytes_per_multiprocessor / shared),
                          1.0 * gpu.max_blocks_per_multiprocessor};
  const auto* fewest = std::ranges::min_element(blocks);
  const double resident = std::max(*fewest, 1.0);
  return {std::min(100.0, 100 * resident * warps / most_warps), static_cast<Limiter>(fewest - blocks.begin()),
          1.0 * launch.grid[0] * launch.grid[1] * launch.grid[2] / (resident * gpu.multiprocessors)};
}

}  // namespace winnow::profile
