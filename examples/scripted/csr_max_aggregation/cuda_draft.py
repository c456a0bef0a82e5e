# A first draft. It has two mistakes, which script.json goes on to mend.
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <cmath>

__global__ void pool_nodes(const int* row_ptr, const int* col_idx, const float* x, float* y,
                           int nodes, int width) {
  const int64_t node = blockIdx.x * blockDim.x + threadIdx.x;
  if (node >= nodes) return;
  for (int feature = 0; feature < width; ++feature) {
    float best = 0.0f;
    for (int edge = row_ptr[node]; edge < row_ptr[node + 1]; ++edge) {
      const float value = x[int64_t(col_idx[edge]) * width + feature];
      if (value > best || value != value) best = value;
    }
    y[node * width + feature] = best;
  }
}

torch::Tensor pool(torch::Tensor row_ptr, torch::Tensor col_idx, torch::Tensor x) {
  const int64_t nodes = row_ptr.numel() - 1, width = x.size(1);
  auto y = torch::empty({nodes, width}, x.options());
  pool_nodes<<<(nodes + 127) / 128, 128, 0, at::cuda::getCurrentCUDAStream()>>>(
      row_ptr.data_ptr<int>(), col_idx.data_ptr<int>(), features.data_ptr<float>(), y.data_ptr<float>(),
      nodes, width);
  return y;
}
"""

extension = load_inline(
    name="pool_draft",
    cpp_sources="torch::Tensor pool(torch::Tensor row_ptr, torch::Tensor col_idx, torch::Tensor x);",
    cuda_sources=SOURCE,
    functions=["pool"],
)


class ModelNew(torch.nn.Module):
    def forward(self, row_ptr, col_idx, features):
        return extension.pool(row_ptr, col_idx, features.contiguous())
