"""Convolution: depthwise and causal along a sequence, then SiLU, as in Mamba."""

import torch
import torch.nn.functional as F
from torch import nn

batch_size = 4
channels = 512
seq_len = 2048
kernel_size = 4


class Model(nn.Module):
    def __init__(self, channels, kernel_size):
        super().__init__()
        self.conv = nn.Conv1d(channels, channels, kernel_size, padding=kernel_size - 1, groups=channels)

    def forward(self, x):
        return F.silu(self.conv(x)[..., : x.shape[-1]])


def get_inputs():
    return [torch.randn(batch_size, channels, seq_len)]


def get_init_inputs():
    return [channels, kernel_size]
