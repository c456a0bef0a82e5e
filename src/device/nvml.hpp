#pragma once

#include <optional>
#include <string>
#include <vector>

namespace winnow::device {

// What NVML says of one GPU. It only reads. Where NVML or one of its answers is missing, the result is empty.
class GpuMonitor {
 public:
  explicit GpuMonitor(const std::string& uuid);

  // Why the clock is being held down now: "the power cap", "temperature", ...
  std::vector<std::string> throttle_reasons() const;
  // Those with a CUDA context, by the ids of the driver's own namespace.
  std::vector<int> processes() const;
  // Since the driver was loaded. The counter moves some tens of times a second.
  std::optional<double> joules() const;

 private:
  void* device_ = nullptr;
};

}  // namespace winnow::device
