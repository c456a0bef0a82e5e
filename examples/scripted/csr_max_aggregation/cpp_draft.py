# A first draft. It has two mistakes, which script.json goes on to mend.
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>
#include <cmath>

torch::Tensor pool(torch::Tensor row_ptr, torch::Tensor col_idx, torch::Tensor x) {
  const int64_t nodes = row_ptr.numel() - 1, width = x.size(1);
  auto y = torch::empty({nodes, width}, x.options());
  const int* starts = row_ptr.data_ptr<int>();
  const int* neighbours = col_idx.data_ptr<int>();
  const float* in = features.data_ptr<float>();
  float* out = y.data_ptr<float>();
  for (int64_t node = 0; node < nodes; ++node) {
    for (int64_t feature = 0; feature < width; ++feature) {
      float best = 0.0f;
      for (int edge = starts[node]; edge < starts[node + 1]; ++edge) {
        const float value = in[neighbours[edge] * width + feature];
        if (value > best || value != value) best = value;
      }
      out[node * width + feature] = best;
    }
  }
  return y;
}
"""

extension = load_inline(name="pool_draft", cpp_sources=SOURCE, functions=["pool"], extra_cflags=["-O3"])


class ModelNew(torch.nn.Module):
    def forward(self, row_ptr, col_idx, features):
        return extension.pool(row_ptr, col_idx, features.contiguous())
