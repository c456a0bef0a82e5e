import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
torch::Tensor scale(torch::Tensor x, double factor) {
  x = x.contiguous();
  auto y = torch::empty_like(x);
  for (int64_t i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = factor * x.data_ptr<float>()[i];
  return y;
}
"""
FACTOR = 3
extension = load_inline("scale", SOURCE, functions="scale")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.scale(x, FACTOR)
