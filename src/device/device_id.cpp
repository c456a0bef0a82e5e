#include "device/device_id.hpp"

#include "base/words.hpp"
#include "device/cuda/gpu.hpp"

namespace winnow::device {

DeviceId parse_device(std::string_view text) {
  if (text == "cpu") return {};
  if (text == "cuda") return {Kind::Cuda, 0};
  const auto index = text.starts_with("cuda:") ? base::parse_number<int>(text.substr(5)) : std::nullopt;
  if (index && *index >= 0) return {Kind::Cuda, *index};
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
