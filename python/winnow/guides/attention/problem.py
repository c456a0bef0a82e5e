"""Cross-attention: one sequence attends to all of another."""

import torch
import torch.nn.functional as F
from torch import nn

heads = 32
queries = 2048
keys = 1536


class Model(nn.Module):
    def forward(self, q, k, v):
        return F.scaled_dot_product_attention(q, k, v)


def get_inputs():
    return [torch.randn(1, heads, length, 128).bfloat16() for length in (queries, keys, keys)]


def get_init_inputs():
    return []
