"""Norm: add a residual, then RMSNorm; both the norm and the sum are returned."""

import torch
from torch import nn

batch_size = 1024
features = 4096


class Model(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(features))

    def forward(self, x, residual):
        total = x + residual
        return total * torch.rsqrt(total.square().mean(dim=-1, keepdim=True) + 1e-6) * self.weight, total


def get_inputs():
    return [torch.randn(batch_size, features), torch.randn(batch_size, features)]


def get_init_inputs():
    return [features]
