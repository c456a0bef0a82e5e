"""Scan: h[t] = sigmoid(gate[t]) * h[t - 1] + x[t], starting from zero."""

import torch
from torch import nn

batch_size = 4
seq_len = 1024
channels = 512


class Model(nn.Module):
    def forward(self, gate, x):
        decay, state = torch.sigmoid(gate), x
        # Each round doubles how far back the state reaches. A loop over t would be a weak baseline.
        reach = 1
        while reach < x.shape[1]:
            state = torch.cat(
                [state[:, :reach], state[:, reach:] + decay[:, reach:] * state[:, :-reach]], dim=1
            )
            decay = torch.cat([decay[:, :reach], decay[:, reach:] * decay[:, :-reach]], dim=1)
            reach *= 2
        return state


def get_inputs():
    return [2 + torch.randn(batch_size, seq_len, channels), torch.randn(batch_size, seq_len, channels)]


def get_init_inputs():
    return []
