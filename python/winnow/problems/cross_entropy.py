"""Loss: the cross entropy of each row of logits with its label."""

import torch
import torch.nn.functional as F
from torch import nn

batch_size = 512
num_classes = 16384


class Model(nn.Module):
    def forward(self, logits, labels):
        return F.cross_entropy(logits, labels, reduction="none")


def get_inputs():
    return [2 * torch.randn(batch_size, num_classes), torch.randint(num_classes, (batch_size,))]


def get_init_inputs():
    return []
