"""Layout: add one matrix to the transpose of another."""

import torch
from torch import nn

rows = 2048
columns = 3072


class Model(nn.Module):
    def forward(self, a, b):
        return a + b.T


def get_inputs():
    return [torch.randn(rows, columns), torch.randn(columns, rows)]


def get_init_inputs():
    return []
