#include "device/cuda/gpu.hpp"

#if !WINNOW_HAS_CUDA
namespace winnow::device {
namespace {

[[noreturn]] void built_without_cuda() {
  throw base::MachineError(
      "this winnow was built without nvcc, for the CPU alone; reinstall it with nvcc on PATH");
}

}  // namespace

int count_gpus() { built_without_cuda(); }
Specs query_gpu(DeviceId /*id*/) { built_without_cuda(); }
std::unique_ptr<Backend> open_gpu(DeviceId /*id*/) { built_without_cuda(); }

}  // namespace winnow::device
#endif
