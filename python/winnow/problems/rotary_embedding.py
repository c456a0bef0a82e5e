"""Elementwise: rotate pairs of features by an angle that depends on the position."""

import torch
from torch import nn

batch_size = 4
num_heads = 16
seq_len = 1024
num_pairs = 64


class Model(nn.Module):
    def forward(self, x, angles):
        first, second = x.chunk(2, dim=-1)
        cos, sin = angles.cos(), angles.sin()
        return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)


def get_inputs():
    x = torch.randn(batch_size, num_heads, seq_len, 2 * num_pairs)
    return [x, torch.pi * (2 * torch.rand(seq_len, num_pairs) - 1)]


def get_init_inputs():
    return []
