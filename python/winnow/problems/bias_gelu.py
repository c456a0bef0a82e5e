"""Elementwise: add a bias to each row, then the exact GELU."""

import torch
import torch.nn.functional as F
from torch import nn

batch_size = 2048
features = 4096


class Model(nn.Module):
    def forward(self, x, bias):
        return F.gelu(x + bias)


def get_inputs():
    return [torch.randn(batch_size, features), torch.randn(features)]


def get_init_inputs():
    return []
