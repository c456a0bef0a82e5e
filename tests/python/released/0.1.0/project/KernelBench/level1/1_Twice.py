import time

import torch

rows = 64


class Model(torch.nn.Module):
    def forward(self, x):
        time.sleep(0.001)
        return x * 2


def get_inputs():
    return [torch.randn(rows, 8)]


def get_init_inputs():
    return []
