"""Reduction: the mean and the variance of each column."""

import torch
from torch import nn

batch_size = 8192
features = 1024


class Model(nn.Module):
    def forward(self, x):
        return x.mean(dim=0), x.var(dim=0, correction=0)


def get_inputs():
    return [torch.randn(batch_size, features) * (0.5 + torch.rand(features)) + torch.randn(features)]


def get_init_inputs():
    return []
