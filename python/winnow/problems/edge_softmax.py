"""Sparse: a softmax over the edges of each node of a CSR graph, for each head."""

import torch
from torch import nn

num_nodes = 32768
average_degree = 16
num_heads = 4


class Model(nn.Module):
    def forward(self, row_ptr, scores):
        rows = torch.repeat_interleave(row_ptr.diff(), output_size=len(scores)).long()
        zeros = scores.new_zeros(len(row_ptr) - 1, scores.shape[1])
        largest = zeros.scatter_reduce(0, rows[:, None].expand_as(scores), scores, "amax", include_self=False)
        weights = (scores - largest[rows]).exp()
        return weights / zeros.index_add(0, rows, weights)[rows]


def get_inputs():
    num_edges = num_nodes * average_degree
    # Rows differ widely in length, and some are empty.
    cuts = torch.randint(num_edges + 1, (num_nodes - 1,)).sort().values
    row_ptr = torch.cat([torch.tensor([0]), cuts, torch.tensor([num_edges])]).int()
    return [row_ptr, 2 * torch.randn(num_edges, num_heads)]


def get_init_inputs():
    return []
