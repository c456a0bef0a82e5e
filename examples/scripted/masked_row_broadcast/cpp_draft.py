# A first draft. It has two mistakes, which script.json goes on to mend.
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>

torch::Tensor broadcast(torch::Tensor x, torch::Tensor mask) {
  auto y = x;
  const int64_t rows = x.size(0), columns = x.size(1);
  for (int64_t column = 0; column < columns; ++column) {
    if (!mask.data_ptr<bool>()[column]) continue;
    for (int64_t row = 1; row < rows; ++row) {
      y.data_ptr<float>()[row * colums + column] = y.data_ptr<float>()[column];
    }
  }
  return y;
}
"""

extension = load_inline(name="broadcast_draft", cpp_sources=SOURCE, functions=["broadcast"])


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mask", torch.arange(44) * 7 % 11 < 7)

    def forward(self, x):
        return extension.broadcast(x.contiguous(), self.mask)
