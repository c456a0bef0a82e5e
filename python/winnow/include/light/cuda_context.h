// Device properties and library handles. The handles are PyTorch's own, set to its current stream.
#pragma once

#include <cuda.h>
#include <light/cuda_streams.h>

#ifdef WINNOW_WANTS_CUDA_LIBRARIES
#include <cublasLt.h>
#include <cublas_v2.h>
#endif
#ifdef WINNOW_WANTS_EVERYTHING
#include <cusolverDn.h>
#include <cusparse.h>
#endif

#define AT_CUDA_CHECK(expression) C10_CUDA_CHECK(expression)

namespace at::cuda {
inline namespace light {

inline cudaDeviceProp* getDeviceProperties(DeviceIndex device) {
  static void* const function = torch_function("_ZN2at4cuda19getDevicePropertiesEa");
  return reinterpret_cast<cudaDeviceProp* (*)(DeviceIndex)>(function)(device);
}

inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(current_device()); }
inline int warp_size() { return getCurrentDeviceProperties()->warpSize; }

#ifdef WINNOW_WANTS_CUDA_LIBRARIES
inline cublasHandle_t getCurrentCUDABlasHandle() {
  static void* const function = torch_function("_ZN2at4cuda24getCurrentCUDABlasHandleEv");
  return reinterpret_cast<cublasHandle_t (*)()>(function)();
}

inline cublasLtHandle_t getCurrentCUDABlasLtHandle() {
  static void* const function = torch_function("_ZN2at4cuda26getCurrentCUDABlasLtHandleEv");
  return reinterpret_cast<cublasLtHandle_t (*)()>(function)();
}

#define TORCH_CUDABLAS_CHECK(expression)                                                                    \
  do {                                                                                                      \
    const cublasStatus_t winnow_status = expression;                                                        \
    TORCH_CHECK(winnow_status == CUBLAS_STATUS_SUCCESS, "CUDA error: ", cublasGetStatusName(winnow_status), \
                " when calling `" #expression "`");                                                         \
  } while (false)
#endif

}  // namespace light
}  // namespace at::cuda
