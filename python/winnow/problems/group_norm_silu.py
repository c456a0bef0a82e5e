"""Norm: GroupNorm and SiLU on images, as in a diffusion model."""

import torch
import torch.nn.functional as F
from torch import nn

batch_size = 16
channels = 128
height = 64
width = 64
num_groups = 8


class Model(nn.Module):
    def __init__(self, num_groups, channels):
        super().__init__()
        self.norm = nn.GroupNorm(num_groups, channels)

    def forward(self, x):
        return F.silu(self.norm(x))


def get_inputs():
    return [torch.randn(batch_size, channels, height, width) + torch.randn(batch_size, channels, 1, 1)]


def get_init_inputs():
    return [num_groups, channels]
