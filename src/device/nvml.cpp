#include "device/nvml.hpp"

#include <utility>

#include "base/shared_library.hpp"

namespace winnow::device {
namespace {

// nvml.h is not part of every toolkit, so the little that is used is declared here. 0 is success.
struct NvmlProcess {
  unsigned pid;
  unsigned long long used_memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};

template <typename... Arguments>
bool nvml_call(const char* name, Arguments... arguments) {
  static const base::SharedLibrary library{"libnvidia-ml.so.1"};
  auto* function = library.find<int(Arguments...)>(name);
  return function != nullptr && function(arguments...) == 0;
}

}  // namespace

GpuMonitor::GpuMonitor(const std::string& uuid) {
  static const bool started = nvml_call("nvmlInit_v2");
  if (!started || !nvml_call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device_)) device_ = nullptr;
}

std::vector<std::string> GpuMonitor::throttle_reasons() const {
  unsigned long long bits = 0;
  if (device_ == nullptr || !nvml_call("nvmlDeviceGetCurrentClocksThrottleReasons", device_, &bits))
    return {};
  constexpr std::pair<unsigned, const char*> kReasons[] = {{0x04, "the power cap"},
                                                           {0x08, "a hardware slowdown"},
                                                           {0x60, "temperature"},
                                                           {0x80, "the power brake"}};
  std::vector<std::string> reasons;
  for (const auto& [mask, reason] : kReasons) {
    if ((bits & mask) != 0) reasons.emplace_back(reason);
  }
  return reasons;
}

std::vector<int> GpuMonitor::processes() const {
  std::vector<NvmlProcess> found(512);
  auto count = static_cast<unsigned>(found.size());
  if (device_ == nullptr ||
      !nvml_call("nvmlDeviceGetComputeRunningProcesses_v3", device_, &count, found.data())) {
    return {};
  }
  std::vector<int> ids(count);
  for (unsigned i = 0; i < count; ++i) ids[i] = static_cast<int>(found[i].pid);
  return ids;
}

std::optional<double> GpuMonitor::joules() const {
  unsigned long long millijoules = 0;
  if (device_ == nullptr || !nvml_call("nvmlDeviceGetTotalEnergyConsumption", device_, &millijoules))
    return {};
  return static_cast<double>(millijoules) / 1e3;
}

}  // namespace winnow::device
