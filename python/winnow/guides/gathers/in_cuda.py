import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <cuda_bf16.h>

constexpr int THREADS = 256;
constexpr int LANES = 8;  // That share a pair. Together they read 128 adjacent bytes of a row.
struct alignas(16) Pack { __nv_bfloat16 at[8]; };  // One 128-bit access.

__global__ void __launch_bounds__(THREADS) pair_dots(const Pack* __restrict__ table, const int64_t* __restrict__ left,
    const int64_t* __restrict__ right, __nv_bfloat16* __restrict__ out, int pairs, int packs) {
  // Groups past the end repeat the last pair, so that whole warps reach the shuffles.
  const int group = blockIdx.x * (THREADS / LANES) + threadIdx.x / LANES, pair = min(group, pairs - 1);
  const Pack *first = table + left[pair] * packs, *second = table + right[pair] * packs;
  float sum = 0;
  for (int p = threadIdx.x % LANES; p < packs; p += LANES) {
    const Pack a = first[p], b = second[p];
    for (int i = 0; i < 8; ++i) sum += __bfloat162float(a.at[i]) * __bfloat162float(b.at[i]);
  }
  for (int reach = LANES / 2; reach > 0; reach /= 2) sum += __shfl_xor_sync(~0u, sum, reach);
  if (threadIdx.x % LANES == 0 && group < pairs) out[pair] = __float2bfloat16(sum);
}

void run(torch::Tensor table, torch::Tensor left, torch::Tensor right, torch::Tensor out) {
  TORCH_CHECK(table.size(1) % 8 == 0, "a row must be whole packs");
  pair_dots<<<(out.size(0) * LANES + THREADS - 1) / THREADS, THREADS, 0, at::cuda::getCurrentCUDAStream()>>>(
      (const Pack*)table.data_ptr(), (const int64_t*)left.data_ptr(), (const int64_t*)right.data_ptr(),
      (__nv_bfloat16*)out.data_ptr(), out.size(0), table.size(1) / 8);
}
"""
DECLARATION = "void run(torch::Tensor, torch::Tensor, torch::Tensor, torch::Tensor);"
extension = load_inline("pair_dots", DECLARATION, SOURCE, functions=["run"])


class ModelNew(torch.nn.Module):
    def forward(self, table, left, right):
        out = table.new_empty(len(left))
        extension.run(table.contiguous(), left.contiguous(), right.contiguous(), out)
        return out
