import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <cuda_bf16.h>

constexpr int THREADS = 128;
constexpr int PACKS = 4;  // For each thread.
struct alignas(16) Pack { __nv_bfloat16 at[8]; };  // One 128-bit access.

// Unlike fminf and fmaxf, these keep a NaN, as PyTorch does.
__device__ float lower(float a, float b) { asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
__device__ float higher(float a, float b) { asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }

__global__ void __launch_bounds__(THREADS) stretch(const Pack* __restrict__ x, Pack* __restrict__ out, int packs) {
  const int64_t start = int64_t(blockIdx.x) * packs;
  // All loads start before the first is used. Past the end, the last pack is read again.
  Pack held[PACKS];
#pragma unroll
  for (int p = 0; p < PACKS; ++p) held[p] = x[start + min(p * THREADS + int(threadIdx.x), packs - 1)];

  // Within the thread, then the warp, then the block: one barrier in all.
  float low = INFINITY, high = -INFINITY;
#pragma unroll
  for (int i = 0; i < PACKS * 8; ++i) {
    const float value = __bfloat162float(held[i / 8].at[i % 8]);
    low = lower(low, value), high = higher(high, value);
  }
  for (int reach = 16; reach > 0; reach /= 2) {
    low = lower(low, __shfl_xor_sync(~0u, low, reach));
    high = higher(high, __shfl_xor_sync(~0u, high, reach));
  }
  __shared__ float2 of_warp[THREADS / 32];
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = {low, high};
  __syncthreads();
  for (const float2 other : of_warp) low = lower(low, other.x), high = higher(high, other.y);

  const float factor = 1 / (high - low);
#pragma unroll
  for (int p = 0; p < PACKS; ++p) {
    Pack result;
    for (int i = 0; i < 8; ++i) result.at[i] = __float2bfloat16((__bfloat162float(held[p].at[i]) - low) * factor);
    if (p * THREADS + threadIdx.x < packs) out[start + p * THREADS + threadIdx.x] = result;
  }
}

void run(torch::Tensor x, torch::Tensor out) {
  TORCH_CHECK(x.size(1) % 8 == 0 && x.size(1) <= THREADS * PACKS * 8, "a row must be whole packs that fit a block");
  stretch<<<x.size(0), THREADS, 0, at::cuda::getCurrentCUDAStream()>>>(
      (const Pack*)x.data_ptr(), (Pack*)out.data_ptr(), x.size(1) / 8);
}
"""
extension = load_inline("stretch", "void run(torch::Tensor, torch::Tensor);", SOURCE, functions=["run"])


class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = x.new_empty(x.shape)
        extension.run(x.contiguous(), out)
        return out
