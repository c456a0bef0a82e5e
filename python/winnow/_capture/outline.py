"""A call with its numbers taken out: sizes, strides, positions and how far a mask reaches.

Calls with one outline can become a range. Its text has a slot for each number.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from winnow._relations import Kind
from winnow.worker.memory import is_integer

RECORDED = "\0recorded\0"  # The slot for a tensor's own recorded values. No repr holds a NUL.


@dataclass
class Outline:
    arguments: dict[str, str] = field(default_factory=dict)
    makers: dict[str, str] = field(default_factory=dict)  # For each tensor, what makes one of any size.
    numbers: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    kinds: list[Kind] = field(default_factory=list)
    spans: list[list[int]] = field(default_factory=list)  # Of each one-row mask: its reach and its width.
    ones: list[int] = field(default_factory=list)  # The sizes that are 1, but for leading ones.
    has_offsets: bool = False  # Their values tie sizes together, in ways that only the model knows.
    has_integers: bool = False

    def form(self) -> str:
        """A step of decoding and a prompt differ in kind, so no range with positions spans both."""
        ones = self.ones if "value" in self.kinds else []
        return repr((self.arguments, self.makers, ones, self.has_offsets))

    def slot(self, number: int, name: str, kind: Kind) -> str:
        self.numbers.append(number)
        self.names.append(name)
        self.kinds.append(kind)
        return f"\0{len(self.numbers) - 1}\0"

    def add_tensor(self, name: str, tensor: Tensor, is_data: bool) -> None:
        first = len(self.numbers)
        sizes = [self.slot(size, f"{name}_size_{axis}", "size") for axis, size in enumerate(tensor.shape)]
        self.ones += [first + axis for axis, size in enumerate(tensor.shape) if axis > 0 and size == 1]
        self.has_integers |= is_integer(tensor.dtype)
        shape = _tuple(sizes)
        if is_data:
            maker = f"_tiled(_filled_part({RECORDED}), {shape})"
        elif (start := _start_of_ramp(tensor)) is not None:
            maker = f"_ramp({self.slot(start, name + '_start', 'value')}, {shape}, {tensor.dtype})"
        elif stairs := _stairs(tensor):
            reach, step, near, far = stairs
            if tensor.dim() == 1 or tensor.shape[-2] == 1:
                self.spans.append([len(self.numbers), len(self.numbers) - 1])
            slot = self.slot(reach, f"{name}_reach", "value")
            maker = f"_stairs({slot}, {step}, {_literal(near)}, {_literal(far)}, {shape}, {tensor.dtype})"
        else:
            is_list = is_integer(tensor.dtype) and tensor.dim() == 1 and len(tensor) > 2
            self.has_offsets |= is_list and bool((tensor.long().diff() >= 0).all())
            maker = f"_tiled({RECORDED}, {shape})"
        if not tensor.is_contiguous():
            maker = f"_strided({maker}, {_tuple([self.slot(stride, name, 'stride') for stride in tensor.stride()])})"
        self.makers[name] = maker


def filled(text: str, number: Callable[[int], object]) -> str:
    return re.sub("\0([0-9]+)\0", lambda slot: str(number(int(slot[1]))), text)


def _tuple(texts: list[str]) -> str:
    return f"({', '.join(texts)}{',' * (len(texts) == 1)})"


def _literal(value: float) -> str:
    return repr(value) if abs(value) != torch.inf else f"float('{value}')"


def _start_of_ramp(tensor: Tensor) -> int | None:
    """Of positions that count up along the last axis. One number is such a ramp."""
    if not is_integer(tensor.dtype) or tensor.numel() == 0:
        return None
    rows = torch.atleast_1d(tensor).long()
    start = int(rows.flatten()[0])
    return start if bool((rows == start + torch.arange(rows.shape[-1], device=rows.device)).all()) else None


def _stairs(tensor: Tensor) -> tuple[int, int, float, float] | None:
    """Of a causal or a padding mask: how far its first row reaches, how much further each next, and its values."""
    if tensor.dim() == 0 or tensor.numel() < 2 or tensor.is_complex():
        return None
    rows = torch.atleast_2d(
        tensor if tensor.dtype == torch.bool or is_integer(tensor.dtype) else tensor.double()
    )
    near = rows.flatten()[0].item()
    is_near = rows == near
    if bool(is_near.all()):
        if tensor.is_floating_point() or near != 1:
            return None
        far = type(near)(0)
    else:
        far = rows[~is_near][0].item()
    reaches = is_near.sum(-1).flatten()[: rows.shape[-2]]
    step = int(len(reaches) > 1 and bool(reaches[1] > reaches[0]))
    steps = torch.arange(len(reaches), device=rows.device)[:, None] * step
    expected = torch.arange(rows.shape[-1], device=rows.device) < reaches[0] + steps
    is_stairs = bool((is_near == expected).all()) and bool((is_near | (rows == far)).all())
    return (int(reaches[0]), step, near, far) if is_stairs else None
