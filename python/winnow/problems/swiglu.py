"""Elementwise: the SiLU of each row's first half, times its second half."""

import torch
import torch.nn.functional as F
from torch import nn

batch_size = 1024
features = 4096


class Model(nn.Module):
    def forward(self, x):
        gate, value = x.chunk(2, dim=-1)
        return F.silu(gate) * value


def get_inputs():
    return [torch.randn(batch_size, 2 * features)]


def get_init_inputs():
    return []
