import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <cmath>

constexpr int THREADS = 96;
constexpr int BATCH = 24;

// A block for each node and a thread for each feature, so that a warp reads neighbouring addresses.
// A batch of edges is loaded before any is used, which overlaps their latencies. Past the row's end the
// last edge is repeated, which cannot change a maximum.
__global__ void pool_rows(const int* __restrict__ row_ptr, const int* __restrict__ col_idx,
                          const float* __restrict__ x, float* __restrict__ y, int width) {
  const int first = row_ptr[blockIdx.x], end = row_ptr[blockIdx.x + 1];
  for (int feature = threadIdx.x; feature < width; feature += THREADS) {
    float best = -INFINITY;
    for (int edge = first; edge < end; edge += BATCH) {
      float values[BATCH];
#pragma unroll
      for (int i = 0; i < BATCH; ++i) {
        values[i] = x[int64_t(col_idx[min(edge + i, end - 1)]) * width + feature];
      }
#pragma unroll
      for (int i = 0; i < BATCH; ++i) best = values[i] > best || values[i] != values[i] ? values[i] : best;
    }
    y[int64_t(blockIdx.x) * width + feature] = best;
  }
}

torch::Tensor pool(torch::Tensor row_ptr, torch::Tensor col_idx, torch::Tensor x) {
  const int64_t nodes = row_ptr.numel() - 1, width = x.size(1);
  auto y = torch::empty({nodes, width}, x.options());
  pool_rows<<<nodes, THREADS, 0, at::cuda::getCurrentCUDAStream()>>>(
      row_ptr.data_ptr<int>(), col_idx.data_ptr<int>(), x.data_ptr<float>(), y.data_ptr<float>(), width);
  return y;
}
"""

extension = load_inline(
    name="pool_fast",
    cpp_sources="torch::Tensor pool(torch::Tensor row_ptr, torch::Tensor col_idx, torch::Tensor x);",
    cuda_sources=SOURCE,
    functions=["pool"],
)


class ModelNew(torch.nn.Module):
    def forward(self, row_ptr, col_idx, features):
        return extension.pool(row_ptr, col_idx, features.contiguous())
