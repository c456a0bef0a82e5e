"""Matrix product: two rectangular matrices."""

import torch
from torch import nn

M = 2048
K = 1024
N = 1536


class Model(nn.Module):
    def forward(self, a, b):
        return a @ b


def get_inputs():
    return [torch.randn(M, K), torch.randn(K, N)]


def get_init_inputs():
    return []
