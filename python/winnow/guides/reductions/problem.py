"""Stretch each row so that it spans 0 to 1."""

import torch
from torch import nn

rows = 8192
columns = 4096


class Model(nn.Module):
    def forward(self, x):
        low, high = x.amin(1, keepdim=True), x.amax(1, keepdim=True)
        return (x - low) / (high - low)


def get_inputs():
    return [torch.randn(rows, columns).bfloat16()]


def get_init_inputs():
    return []
