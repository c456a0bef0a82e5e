"""Copies the first row's value down each masked column: y[b, j] = x[0, j] if mask[j] else x[b, j]."""

# ruff: noqa: F821 - the judge supplies popcorn_pri.

import torch
from kernelbench.distributed_collectives import default_device

ROWS = 18
COLUMNS = 44


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mask", torch.arange(COLUMNS) * 7 % 11 < 7)

    def forward(self, x):
        return torch.where(self.mask, x[:1], x)


def get_inputs():
    # The number of rows differs from draw to draw.
    return [torch.randn(popcorn_pri.jitter_int(ROWS), COLUMNS, device=default_device())]


def get_init_inputs():
    return []
