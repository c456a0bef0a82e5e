"""Matrix product: a few rows times int8 weights, with a scale for each output."""

import torch
from torch import nn

batch_size = 8
in_features = 2048
out_features = 4096


class Model(nn.Module):
    def forward(self, x, weight, scale):
        return x @ (weight.to(x.dtype) * scale[:, None]).T


def get_inputs():
    weight = torch.randint(-127, 128, (out_features, in_features), dtype=torch.int8)
    return [torch.randn(batch_size, in_features), weight, (0.5 + torch.rand(out_features)) / 1024]


def get_init_inputs():
    return []
