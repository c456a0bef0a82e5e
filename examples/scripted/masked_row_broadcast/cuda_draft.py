# A first draft. It has two mistakes, which script.json goes on to mend.
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>

__global__ void fill_columns(float* y, const bool* mask, int rows, int columns) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= columns || !mask[column]) return;
  for (int row = 1; row < rows; ++row) y[row * colums + column] = y[column];
}

torch::Tensor broadcast(torch::Tensor x, torch::Tensor mask) {
  auto y = x;
  const int rows = x.size(0), columns = x.size(1);
  fill_columns<<<(columns + 63) / 64, 64, 0, at::cuda::getCurrentCUDAStream()>>>(
      y.data_ptr<float>(), mask.data_ptr<bool>(), rows, columns);
  return y;
}
"""

extension = load_inline(
    name="broadcast_draft",
    cpp_sources="torch::Tensor broadcast(torch::Tensor x, torch::Tensor mask);",
    cuda_sources=SOURCE,
    functions=["broadcast"],
)


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mask", torch.arange(44) * 7 % 11 < 7)

    def forward(self, x):
        return extension.broadcast(x.contiguous(), self.mask)
