#pragma once

#include <optional>
#include <set>
#include <string>

#include "base/clock.hpp"
#include "device/nvml.hpp"
#include "device/specs.hpp"
#include "judge/result/finding.hpp"

namespace winnow::judge {

// Looks out for what would spoil a timing: throttling, and other users of the GPU. On the CPU it sees
// nothing.
class GpuWatch {
 public:
  explicit GpuWatch(const device::Specs& device);

  // Cheap to call often.
  void look();
  Findings findings() const;
  std::optional<double> joules() const { return monitor_ ? monitor_->joules() : std::nullopt; }

 private:
  std::optional<device::GpuMonitor> monitor_;
  base::Deadline next_look_ = base::Deadline::after(0);
  std::set<std::string> throttle_reasons_;
};

}  // namespace winnow::judge
