// The GPU's side of backend.hpp and specs.hpp. A build without CUDA has no_cuda.cpp in its place.
#pragma once

#include "device/backend.hpp"
#include "device/specs.hpp"

namespace winnow::device {

// Throws a MachineError that says why there is no GPU.
int count_gpus();
Specs query_gpu(DeviceId id);
std::unique_ptr<Backend> open_gpu(DeviceId id);

}  // namespace winnow::device
