"""Softmax: over each row of a matrix."""

import torch
from torch import nn

batch_size = 2048
features = 4096


class Model(nn.Module):
    def forward(self, x):
        return torch.softmax(x, dim=-1)


def get_inputs():
    return [2 * torch.randn(batch_size, features)]


def get_init_inputs():
    return []
