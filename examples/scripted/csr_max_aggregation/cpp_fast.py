import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>
#include <algorithm>
#include <cmath>

// Runs along a row without a branch, so the compiler turns it into SIMD. A NaN wins, as it does in PyTorch.
static void take_larger(float* __restrict__ best, const float* __restrict__ row, int64_t width) {
  for (int64_t i = 0; i < width; ++i) best[i] = (row[i] > best[i]) | (row[i] != row[i]) ? row[i] : best[i];
}

torch::Tensor pool(torch::Tensor row_ptr, torch::Tensor col_idx, torch::Tensor x) {
  const int64_t nodes = row_ptr.numel() - 1, width = x.size(1);
  auto y = torch::empty({nodes, width}, x.options());
  const int* edge_ends = row_ptr.data_ptr<int>() + 1;
  const int* neighbours = col_idx.data_ptr<int>();
  const float* rows = x.data_ptr<float>();
  float* best = y.data_ptr<float>();
  for (int64_t node = 0, edge = edge_ends[-1]; node < nodes; ++node, best += width) {
    std::fill_n(best, width, -INFINITY);
    for (; edge < edge_ends[node]; ++edge) take_larger(best, rows + neighbours[edge] * width, width);
  }
  return y;
}
"""

extension = load_inline(name="pool_fast", cpp_sources=SOURCE, functions=["pool"], extra_cflags=["-O3"])


class ModelNew(torch.nn.Module):
    def forward(self, row_ptr, col_idx, features):
        return extension.pool(row_ptr, col_idx, features.contiguous())
