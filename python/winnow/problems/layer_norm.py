"""Norm: LayerNorm over each row, with a scale and a shift."""

import torch
from torch import nn

batch_size = 4096
features = 2048


class Model(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.norm = nn.LayerNorm(features)

    def forward(self, x):
        return self.norm(x)


def get_inputs():
    return [2 * torch.randn(batch_size, features) + torch.randn(batch_size, 1)]


def get_init_inputs():
    return [features]
