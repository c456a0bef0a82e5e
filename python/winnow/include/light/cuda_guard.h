#pragma once

#include <light/cuda_streams.h>

namespace at {
inline namespace light {
inline Maybe<Device> device_of(const Tensor& tensor) {
  return {tensor.defined() ? tensor.device() : Device(kCPU), tensor.defined()};
}
}  // namespace light
}  // namespace at

namespace at::cuda {
inline namespace light {

class CUDAGuard {
 public:
  explicit CUDAGuard(DeviceIndex device)
      : outer_(current_device()), changed_(device >= 0 && device != outer_) {
    if (changed_) C10_CUDA_CHECK(cudaSetDevice(device));
  }
  explicit CUDAGuard(Device device) : CUDAGuard(index_of(device)) {}
  CUDAGuard(const CUDAGuard&) = delete;
  ~CUDAGuard() {
    if (changed_) cudaSetDevice(outer_);
  }

 private:
  static DeviceIndex index_of(Device device) {
    TORCH_CHECK(device.is_cuda(), "CUDAGuard needs a CUDA device, but got ", device);
    return device.index();
  }

  DeviceIndex outer_;
  bool changed_;
};

class OptionalCUDAGuard : CUDAGuard {
 public:
  explicit OptionalCUDAGuard(DeviceIndex device) : CUDAGuard(device) {}
  explicit OptionalCUDAGuard(Device device) : CUDAGuard(device) {}
  explicit OptionalCUDAGuard(Maybe<Device> device) : CUDAGuard(device.value_or(kCUDA)) {}
};

}  // namespace light
}  // namespace at::cuda
