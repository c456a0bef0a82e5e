"""The dot products of given pairs of a table's rows."""

import torch
from torch import nn

pairs = 262144
width = 128


class Model(nn.Module):
    def forward(self, table, left, right):
        return (table[left] * table[right]).sum(1)


def get_inputs():
    # Each row is in one pair, so the whole table must be read, once.
    order = torch.randperm(2 * pairs)
    return [torch.randn(2 * pairs, width).bfloat16(), order[:pairs].clone(), order[pairs:].clone()]


def get_init_inputs():
    return []
