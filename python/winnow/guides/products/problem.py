"""Each row of a scored against each row of b, scaled by column and squashed."""

import torch
import torch.nn.functional as F
from torch import nn

M = 4096
N = 4096
K = 4096


class Model(nn.Module):
    def forward(self, a, b, scale):
        return F.softsign(a @ b.T * scale)


def get_inputs():
    b = torch.randn(N, K) / K**0.5
    return [torch.randn(M, K).bfloat16(), b.bfloat16(), torch.randn(N).bfloat16()]


def get_init_inputs():
    return []
