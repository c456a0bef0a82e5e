"""Loss: the KL divergence of each row of a student's logits from a teacher's."""

import torch
import torch.nn.functional as F
from torch import nn

batch_size = 512
num_classes = 8192
temperature = 2.0


class Model(nn.Module):
    def __init__(self, temperature):
        super().__init__()
        self.temperature = temperature

    def forward(self, student, teacher):
        log_q = F.log_softmax(student / self.temperature, dim=-1)
        log_p = F.log_softmax(teacher / self.temperature, dim=-1)
        return (log_p.exp() * (log_p - log_q)).sum(dim=-1)


def get_inputs():
    return [4 * torch.randn(batch_size, num_classes), 4 * torch.randn(batch_size, num_classes)]


def get_init_inputs():
    return [temperature]
