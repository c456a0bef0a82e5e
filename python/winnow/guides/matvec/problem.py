"""The residual of a linear system."""

import torch
from torch import nn

rows = 16384
columns = 4096


class Model(nn.Module):
    def forward(self, a, x, b):
        return b - a @ x


def get_inputs():
    a = torch.randn(rows, columns) / columns**0.5
    return [a.bfloat16(), torch.randn(columns).bfloat16(), torch.randn(rows).bfloat16()]


def get_init_inputs():
    return []
