#pragma once

#include <light/cuda_errors.h>

namespace at::cuda {
inline namespace light {

inline DeviceIndex current_device() {
  int index = 0;
  C10_CUDA_CHECK(cudaGetDevice(&index));
  return static_cast<DeviceIndex>(index);
}

class CUDAStream {
 public:
  CUDAStream(cudaStream_t stream, DeviceIndex device) : stream_(stream), device_(device) {}

  operator cudaStream_t() const { return stream_; }
  cudaStream_t stream() const { return stream_; }
  DeviceIndex device_index() const { return device_; }
  void synchronize() const { C10_CUDA_CHECK(cudaStreamSynchronize(stream_)); }

 private:
  cudaStream_t stream_;
  DeviceIndex device_;
};

inline CUDAStream getCurrentCUDAStream(DeviceIndex device = -1) {
  static const auto query = reinterpret_cast<int32_t (*)(int32_t, cudaStream_t*)>(
      torch_function("aoti_torch_get_current_cuda_stream"));
  if (device < 0) device = current_device();
  cudaStream_t stream = nullptr;
  TORCH_CHECK(query(device, &stream) == 0, "CUDA device ", int{device}, " has no current stream");
  return {stream, device};
}

inline CUDAStream getDefaultCUDAStream(DeviceIndex device = -1) {
  return {nullptr, device < 0 ? current_device() : device};
}

inline void device_synchronize() { C10_CUDA_CHECK(cudaDeviceSynchronize()); }

}  // namespace light
}  // namespace at::cuda
