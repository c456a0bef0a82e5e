"""The drawdown: how far each value lies below the highest so far in its row."""

import torch
from torch import nn

rows = 4096
columns = 8192


class Model(nn.Module):
    def forward(self, x):
        return x.cummax(1).values - x


def get_inputs():
    return [torch.randn(rows, columns).bfloat16()]


def get_init_inputs():
    return []
