"""Tells a number that was computed from the inputs from a constant: a constant was there on every other draw.

A native function that calls `x / norm` has done work if it summed up `norm`, and none if that is 0.75.
"""

import contextlib
from collections.abc import Hashable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from winnow.worker.sandboxed import native_code
from winnow.worker.sandboxed.dataflow import checksum, followed_tensors

_by_shapes: dict[Hashable, set[Hashable]] = {}


def _shapes(arguments: Any) -> Hashable:
    return tuple(tensor.shape for tensor in followed_tensors(arguments))


def numbers_in(value: Any) -> set[Hashable]:
    numbers = (leaf for leaf in tree_leaves(value) if isinstance(leaf, int | float | complex))
    return {number if number == number else "nan" for number in numbers}


def numbers_given(step: native_code.Step) -> set[Hashable]:
    """What enters one of PyTorch's operators other than in a tensor that it has seen being made."""
    if step.name == "aten::lift_fresh":  # torch.tensor and torch.from_numpy.
        return {checksum(tensor.untyped_storage()) for tensor in followed_tensors(step.args)}
    return numbers_in((step.args, step.kwargs))


def known_for(arguments: Any) -> set[Hashable]:
    """The numbers that operators were given in each noted call on inputs of these shapes."""
    return _by_shapes.get(_shapes(arguments), set())


@contextlib.contextmanager
def noting(device: torch.device, arguments: Any) -> Iterator[None]:
    """Around an untimed call of a model."""
    if device.type != "cpu" or not native_code.is_loaded():
        yield
        return
    shapes = _shapes(arguments)
    seen: set[Hashable] = set()

    def note(step: native_code.Step) -> Any:
        if step.kind == "pytorch":
            seen.update(numbers_given(step))
        return step.run()

    with native_code.Watch(note).running():
        yield
    _by_shapes[shapes] = _by_shapes.get(shapes, seen) & seen
