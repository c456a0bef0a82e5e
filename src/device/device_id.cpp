#include "device/device_id.hpp"

#include <fmt/core.h>

#include <charconv>

#include "device/cuda/gpu.hpp"

namespace winnow::device {

DeviceId parse_device(std::string_view text) {
  if (text == "cpu") return {};
  DeviceId id{Kind::Cuda, 0};
  if (text == "cuda") return id;
  if (text.starts_with("cuda:")) {
    const auto [end, error] = std::from_chars(text.begin() + 5, text.end(), id.index);
    if (error == std::errc{} && end == text.end() && id.index >= 0) return id;
  }
  throw base::UsageError("'{}' is not a device; write cpu, cuda or cuda:N", text);
}

DeviceId resolve_device(std::string_view text) {
  if (text.empty()) return {gpu_count() > 0 ? Kind::Cuda : Kind::Cpu, 0};
  const DeviceId id = parse_device(text);
  if (id.is_cuda() && id.index >= count_gpus()) {
    throw base::MachineError("there is no {}: the driver shows {} GPUs", id.name(), count_gpus());
  }
  return id;
}

}  // namespace winnow::device
