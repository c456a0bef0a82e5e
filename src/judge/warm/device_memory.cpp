#include "judge/warm/device_memory.hpp"

#include "device/lock.hpp"
#include "device/nvml.hpp"
#include "sandbox/group.hpp"

namespace winnow::judge {
namespace {

constexpr std::uint64_t kTypicalContextBytes = std::uint64_t{750} << 20;
constexpr double kLeastFreeShare = 0.1;

}  // namespace

std::uint64_t bytes_held_by(const device::Specs& device, const std::vector<int>& processes,
                            std::uint64_t known_bytes) {
  if (!device.gpu) return sandbox::bytes_counted_once(processes);
  std::uint64_t bytes = 0;
  for (const device::GpuProcess& user : device::GpuMonitor(device.gpu->uuid).processes()) {
    if (std::ranges::count(processes, user.id) > 0) bytes += user.bytes;
  }
  return bytes > 0 ? bytes : known_bytes + kTypicalContextBytes * processes.size();
}

bool is_short_of_memory(const device::Specs& device) {
  const auto free =
      device.gpu ? device::GpuMonitor(device.gpu->uuid).free_bytes() : sandbox::available_bytes();
  return (free && *free < kLeastFreeShare * device.memory_bytes) || device::is_memory_wanted(device);
}

}  // namespace winnow::judge
