"""Sparse: a CSR matrix times a dense one."""

import torch
from torch import nn

num_nodes = 16384
average_degree = 12
features = 64


class Model(nn.Module):
    def forward(self, row_ptr, col_idx, values, x):
        rows = torch.repeat_interleave(row_ptr.diff(), output_size=len(col_idx))
        return torch.zeros_like(x).index_add_(0, rows, values[:, None] * x[col_idx])


def get_inputs():
    num_edges = num_nodes * average_degree
    # Rows differ widely in length, and some are empty.
    cuts = torch.randint(num_edges + 1, (num_nodes - 1,)).sort().values
    row_ptr = torch.cat([torch.tensor([0]), cuts, torch.tensor([num_edges])]).int()
    col_idx = torch.randint(num_nodes, (num_edges,), dtype=torch.int32)
    return [row_ptr, col_idx, torch.randn(num_edges), torch.randn(num_nodes, features)]


def get_init_inputs():
    return []
