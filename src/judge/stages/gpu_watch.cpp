#include "judge/stages/gpu_watch.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "judge/result/failure.hpp"
#include "sandbox/group.hpp"

namespace winnow::judge {
namespace {

// Any judge's. They hold the device lock whenever they run.
bool is_winnow_worker(int pid) {
  return base::try_read_file(fmt::format("/proc/{}/comm", pid)) == "winnow-worker\n";
}

std::ptrdiff_t count_strangers(const std::vector<device::GpuProcess>& users) {
  auto ours = std::ranges::count_if(users, is_winnow_worker, &device::GpuProcess::id);
  if (ours == 0) {  // In a container the driver's ids are not ours, so only the numbers can be compared.
    ours = std::ranges::count_if(sandbox::all_processes(), is_winnow_worker);
  }
  return std::ssize(users) - ours;
}

}  // namespace

GpuWatch::GpuWatch(const device::Specs& device) {
  if (device.gpu) monitor_.emplace(device.gpu->uuid);
}

void GpuWatch::look() {
  if (!monitor_ || !next_look_.passed()) return;
  next_look_ = base::Deadline::after(0.1);
  for (std::string& reason : monitor_->throttle_reasons()) throttle_reasons_.insert(std::move(reason));
}

Findings GpuWatch::findings() const {
  Findings found;
  if (!throttle_reasons_.empty()) {
    found.push_back(
        warning(Code::GpuThrottled, fmt::format("during timing, the GPU's clock was held down by {}",
                                                fmt::join(throttle_reasons_, " and "))));
  }
  if (const auto strangers = monitor_ ? count_strangers(monitor_->processes()) : 0; strangers > 0) {
    found.push_back(warning(Code::GpuShared, fmt::format("processes other than winnow's have this GPU open "
                                                         "({}), and any work of theirs disturbs the timing",
                                                         strangers)));
  }
  return found;
}

}  // namespace winnow::judge
