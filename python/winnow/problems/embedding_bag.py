"""Sparse: weighted sums of rows that are gathered from a table."""

import torch
from torch import nn

batch_size = 4096
bag_size = 32
num_embeddings = 65536
features = 64


class Model(nn.Module):
    def __init__(self, num_embeddings, features):
        super().__init__()
        self.table = nn.Embedding(num_embeddings, features)

    def forward(self, indices, weights):
        return (self.table(indices) * weights[..., None]).sum(dim=1)


def get_inputs():
    return [torch.randint(num_embeddings, (batch_size, bag_size)), torch.randn(batch_size, bag_size)]


def get_init_inputs():
    return [num_embeddings, features]
