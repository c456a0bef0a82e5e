#pragma once

#include <string>
#include <string_view>

namespace winnow::device {

enum class Kind { Cpu, Cuda };

struct DeviceId {
  Kind kind = Kind::Cpu;
  int index = 0;  // As CUDA counts, after CUDA_VISIBLE_DEVICES.

  bool is_cuda() const { return kind == Kind::Cuda; }
  std::string name() const { return is_cuda() ? "cuda:" + std::to_string(index) : "cpu"; }
  bool operator==(const DeviceId&) const = default;
};

// "cpu", "cuda" or "cuda:N". Throws UsageError for another spelling.
DeviceId parse_device(std::string_view text);
// The same, and "" is the first GPU if there is one, or else the CPU. Throws MachineError if there is no such
// GPU.
DeviceId resolve_device(std::string_view text);

}  // namespace winnow::device
