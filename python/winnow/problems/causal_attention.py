"""Attention: each position attends to itself and those before it."""

import torch
import torch.nn.functional as F
from torch import nn

batch_size = 4
num_heads = 8
seq_len = 512
head_dim = 64


class Model(nn.Module):
    def forward(self, q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def get_inputs():
    return [torch.randn(batch_size, num_heads, seq_len, head_dim) for _ in range(3)]


def get_init_inputs():
    return []
