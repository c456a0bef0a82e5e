import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <cuda_bf16.h>

constexpr int WARPS = 4;  // One for each row.
constexpr int IN_FLIGHT = 4;
struct alignas(16) Pack { __nv_bfloat16 at[8]; };  // One 128-bit access.

__global__ void __launch_bounds__(WARPS * 32) residual(const Pack* __restrict__ a, const Pack* __restrict__ x,
    const __nv_bfloat16* __restrict__ b, __nv_bfloat16* __restrict__ out, int rows, int packs) {
  const int row = blockIdx.x * WARPS + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  a += int64_t(row) * packs;
  float sum = 0;
  for (int first = lane; first < packs; first += 32 * IN_FLIGHT) {
    Pack left[IN_FLIGHT], right[IN_FLIGHT];
#pragma unroll
    for (int p = 0; p < IN_FLIGHT; ++p) {
      const int at = min(first + 32 * p, packs - 1);
      left[p] = a[at], right[p] = x[at];  // Every warp reads x, so it comes from L1.
    }
#pragma unroll
    for (int p = 0; p < IN_FLIGHT; ++p) {
      float part = 0;
      for (int i = 0; i < 8; ++i) part += __bfloat162float(left[p].at[i]) * __bfloat162float(right[p].at[i]);
      sum += first + 32 * p < packs ? part : 0;
    }
  }
  for (int reach = 16; reach > 0; reach /= 2) sum += __shfl_xor_sync(~0u, sum, reach);
  if (lane == 0) out[row] = __float2bfloat16(__bfloat162float(b[row]) - sum);
}

void run(torch::Tensor a, torch::Tensor x, torch::Tensor b, torch::Tensor out) {
  TORCH_CHECK(a.size(1) % 8 == 0, "a row must be whole packs");
  residual<<<(a.size(0) + WARPS - 1) / WARPS, WARPS * 32, 0, at::cuda::getCurrentCUDAStream()>>>(
      (const Pack*)a.data_ptr(), (const Pack*)x.data_ptr(), (const __nv_bfloat16*)b.data_ptr(),
      (__nv_bfloat16*)out.data_ptr(), a.size(0), a.size(1) / 8);
}
"""
DECLARATION = "void run(torch::Tensor, torch::Tensor, torch::Tensor, torch::Tensor);"
extension = load_inline("residual", DECLARATION, SOURCE, functions=["run"])


class ModelNew(torch.nn.Module):
    def forward(self, a, x, b):
        out = b.new_empty(b.shape)
        extension.run(a.contiguous(), x.contiguous(), b.contiguous(), out)
        return out
