# The submodule layer of a Net, as winnow.capture recorded it (data f87fd86fd6c5ab82).
#
# A candidate may subclass Model, and then has its weights. Or it builds parameters and buffers of the
# same names, and is given their values. Its constructor takes no arguments. To be exported for other
# layers as well, it must work with other weights of the same shapes.

from __future__ import annotations

import importlib.util
import sys
from pathlib import Path
from typing import Any

import torch
from torch import nn


def _read_tensors(file: str, prefix: str = "") -> dict[str, torch.Tensor]:
    from safetensors import safe_open

    with torch.device("cpu"), safe_open(Path(__file__).with_name(file), "pt") as saved:
        names = [name for name in saved.keys() if name.startswith(prefix)]  # noqa: SIM118
        return {name.removeprefix(prefix): saved.get_tensor(name).clone() for name in names}


def _vary(data: list[torch.Tensor], discrete: list[torch.Tensor]) -> None:
    """Makes another batch like the recorded one, in place.

    Data gets noise that keeps its signs, zeros, range, order and unit sums. Indices and masks trade places
    along one axis, all in the same way, unless they are sorted or the mask is square.
    """

    def without_repeats(tensor: torch.Tensor) -> torch.Tensor:
        return tensor[tuple(slice(1 if stride == 0 else None) for stride in tensor.stride())]

    for tensor in map(without_repeats, data):
        old = torch.view_as_real(tensor) if tensor.is_complex() else tensor
        old = old if old.dtype == torch.float64 else old.float()
        sizes = old.flatten()[:: old.numel() // 65536 | 1].abs().unique()
        limit = 1e4 * sizes[sizes > 0].nanmedian().nan_to_num(torch.inf)
        usual = old.abs() < limit  # Not infinities, or a mask's -1e9.
        new = torch.empty_like(old).uniform_(0.6, 1.4).mul_(old).clamp_(*old.where(usual, 0).aminmax())
        if old.shape[-1] > 3 and (old[..., 1:] >= old[..., :-1]).all():
            new = new.sort().values
        if (old >= 0).all() and ((old.sum(-1) - 1).abs() < 0.01).all():
            new /= new.sum(-1, keepdim=True)
        new = torch.where(usual, new, old)
        tensor.copy_(torch.view_as_complex(new) if tensor.is_complex() else new)

    orders: dict[int, torch.Tensor] = {}
    for tensor in map(without_repeats, discrete):
        is_mask = tensor.dtype == torch.bool or tensor.double().unique().numel() <= 3
        axis = 0 if is_mask else tensor.shape.index(max(tensor.shape))
        is_square = tensor.dim() == 2 and tensor.shape[0] == tensor.shape[1]
        is_sorted = (tensor.double().diff(dim=axis) >= 0).all() and (tensor.dim() == 1 or not is_mask)
        if not is_sorted and not (is_mask and is_square):
            length = tensor.shape[axis]
            order = orders.setdefault(length, torch.randperm(length, device="cpu"))
            tensor.copy_(tensor.index_select(axis, order))


class Shifted(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(4, 4))
        self.register_buffer("shift", torch.arange(4.0))

    def forward(self, x, *, gain):
        return (x @ self.weight + self.shift) * gain


MODE = 'eval'
CHECK_BUFFERS = True
DATA_FILES = ['layer.weights.safetensors']
CAPTURED = {'module': 'layer', 'arguments': ['x', 'gain'], 'positional': 1, 'autocast': None}


class Model(Shifted):
    def __init__(self):
        nn.Module.__init__(self)
        weights = load_weights()
        self.weight = nn.Parameter(weights['weight'])  # float32[4, 4]
        self.register_buffer('shift', weights['shift'])  # float32[4]
        self.eval()

    def forward(self, x, gain):
        return super().forward(x, gain=gain)


def load_weights():
    return _read_tensors('layer.weights.safetensors')


def get_init_inputs():
    return []


def get_inputs(varied=False):
    saved = _read_tensors('layer.inputs.safetensors', '0.')
    x = saved['x']  # float32[6, 4]
    if varied:
        _vary([x], [])
    return [x, 0.5]


def get_inputs_2(varied=False):
    saved = _read_tensors('layer.inputs.safetensors', '1.')
    x = saved['x']  # float32[3, 4]
    if varied:
        _vary([x], [])
    return [x, 0.5]


INPUT_SETS = [get_inputs, get_inputs_2]
