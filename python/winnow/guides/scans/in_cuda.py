import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <cuda_bf16.h>

constexpr int WARPS = 4;  // One for each row, so no barrier is needed.
constexpr int IN_FLIGHT = 8;
constexpr float IDENTITY = -INFINITY;
struct alignas(16) Pack { __nv_bfloat16 at[8]; };  // One 128-bit access.

__device__ float combine(float earlier, float later) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(earlier) : "f"(later));  // fmaxf would drop a NaN.
  return earlier;
}

__global__ void __launch_bounds__(WARPS * 32) drawdown(const Pack* __restrict__ x, Pack* __restrict__ out,
                                                       int rows, int packs) {
  const int row = blockIdx.x * WARPS + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  x += int64_t(row) * packs, out += int64_t(row) * packs;
  float carry = IDENTITY;  // The result of all earlier pieces.
  for (int first = 0; first < packs; first += 32 * IN_FLIGHT) {
    // Loads do not depend on the carry, so several start together.
    Pack held[IN_FLIGHT];
#pragma unroll
    for (int p = 0; p < IN_FLIGHT; ++p) held[p] = x[min(first + 32 * p + lane, packs - 1)];
#pragma unroll
    for (int p = 0; p < IN_FLIGHT; ++p) {
      // Reduce each thread's values, scan those totals across the warp, and then scan within the thread.
      float total = IDENTITY;
      for (int i = 0; i < 8; ++i) total = combine(total, __bfloat162float(held[p].at[i]));
      for (int reach = 1; reach < 32; reach *= 2) {
        const float earlier = __shfl_up_sync(~0u, total, reach);
        if (lane >= reach) total = combine(earlier, total);
      }
      const float before = __shfl_up_sync(~0u, total, 1);
      float running = lane == 0 ? carry : combine(carry, before);
      carry = combine(carry, __shfl_sync(~0u, total, 31));
      Pack result;
      for (int i = 0; i < 8; ++i) {
        const float value = __bfloat162float(held[p].at[i]);
        running = combine(running, value);
        result.at[i] = __float2bfloat16(running - value);
      }
      if (first + 32 * p + lane < packs) out[first + 32 * p + lane] = result;
    }
  }
}

void run(torch::Tensor x, torch::Tensor out) {
  TORCH_CHECK(x.size(1) % 8 == 0, "a row must be whole packs");
  drawdown<<<(x.size(0) + WARPS - 1) / WARPS, WARPS * 32, 0, at::cuda::getCurrentCUDAStream()>>>(
      (const Pack*)x.data_ptr(), (Pack*)out.data_ptr(), x.size(0), x.size(1) / 8);
}
"""
extension = load_inline("drawdown", "void run(torch::Tensor, torch::Tensor);", SOURCE, functions=["run"])


class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = x.new_empty(x.shape)
        extension.run(x.contiguous(), out)
        return out
