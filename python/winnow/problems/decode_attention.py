"""Attention: one new token over caches of different lengths, with grouped queries."""

import torch
from torch import nn

batch_size = 8
kv_heads = 4
group_size = 4
cache_len = 2048
head_dim = 64


class Model(nn.Module):
    def forward(self, q, k, v, lengths):
        scores = q @ k.transpose(-1, -2) * q.shape[-1] ** -0.5
        unused = torch.arange(k.shape[2], device=k.device) >= lengths[:, None, None, None]
        return scores.masked_fill(unused, -torch.inf).softmax(dim=-1) @ v


def get_inputs():
    q = torch.randn(batch_size, kv_heads, group_size, head_dim)
    k, v = (torch.randn(batch_size, kv_heads, cache_len, head_dim) for _ in range(2))
    return [q, k, v, torch.randint(1, cache_len + 1, (batch_size,), dtype=torch.int32)]


def get_init_inputs():
    return []
