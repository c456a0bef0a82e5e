#pragma once

#include <cuda_runtime_api.h>
#include <light/core.h>

#define C10_CUDA_CHECK(expression)                                 \
  do {                                                             \
    const cudaError_t winnow_status = expression;                  \
    if (C10_UNLIKELY(winnow_status != cudaSuccess)) {              \
      cudaGetLastError();                                          \
      AT_ERROR("CUDA error: ", cudaGetErrorString(winnow_status)); \
    }                                                              \
  } while (false)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
