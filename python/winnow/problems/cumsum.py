"""Scan: the running sum along each row."""

import torch
from torch import nn

batch_size = 512
seq_len = 16384


class Model(nn.Module):
    def forward(self, x):
        return x.cumsum(dim=-1)


def get_inputs():
    return [torch.randn(batch_size, seq_len)]


def get_init_inputs():
    return []
