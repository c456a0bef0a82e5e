"""The quadratic kernel of each row of a with each row of b."""

import torch
from torch import nn

M = 4096
N = 4096
K = 4096


class Model(nn.Module):
    def forward(self, a, b):
        return (a @ b.T + 1).square()


def get_inputs():
    return [torch.randn(M, K).bfloat16(), (torch.randn(N, K) / K**0.5).bfloat16()]


def get_init_inputs():
    return []
