"""Changes to a draw's floating-point inputs that show faults which the problem's own values would hide."""

import math

import torch
from torch import Tensor

from winnow.worker import protocol
from winnow.worker.inputs import Inputs
from winnow.worker.memory import is_real

_SAMPLE = 1 << 16


def sample(values: Tensor) -> Tensor:
    return torch.cat([values[: _SAMPLE // 2], values[:: len(values) // _SAMPLE + 1]])


def real_view(storage: Tensor) -> Tensor:
    return storage.view(storage.dtype.to_real())


def is_data(storage: Tensor) -> bool:
    """Floats with at most three distinct values are masks or labels."""
    if not is_real(storage.dtype):
        return False
    values = real_view(storage)
    return (
        len(set(values[:64].nan_to_num().tolist())) > 3 or len(set(sample(values).nan_to_num().tolist())) > 3
    )


def _widened(values: Tensor) -> Tensor:
    """Zeros stay: they are an input's structure, such as a triangle, a band or padding, and a kernel may skip them."""
    data = sample(values).float()
    data = data[data.isfinite() & (data != 0)]
    one_signed = bool((data > 0).all() or (data < 0).all())
    centre = float(data.mean()) if len(data) else 0
    # torch.rand then reaches ±8, beyond the usual clamps.
    return (values - centre).mul_(16 if one_signed else 4).masked_fill_(values == 0, 0)


def _with_specials(values: Tensor) -> Tensor:
    values = values.clone()
    for special in (math.nan, math.inf, -math.inf):
        values[torch.randint(len(values), (2,))] = special
    return values


def _uneven(values: Tensor, shape: tuple[int, ...], enlarges: bool) -> Tensor:
    """Magnitudes grow along every dimension, differ between neighbours, and peak at the end, where tails lie."""
    sizes = [size for size in shape if size > 1] if math.prod(shape) == len(values) else [len(values)]
    factors = torch.ones(sizes, device=values.device)
    in_a_tail = torch.zeros(sizes, dtype=torch.bool, device=values.device)
    for dimension, size in enumerate(sizes):
        index = torch.arange(size, device=values.device).view(-1, *[1] * (len(sizes) - dimension - 1))
        factors *= torch.exp2((2 * index / size + index % 2 / 2) / math.sqrt(len(sizes)))
        in_a_tail |= index >= size - (size + 32) // 64
    factors = torch.where(in_a_tail, 2 * factors, factors).flatten()
    return (values * factors.div_(factors.square().mean().sqrt() if enlarges else factors.max())).to(
        values.dtype
    )


def _changed(values: Tensor, draw: protocol.Draw, shape: tuple[int, ...]) -> Tensor:
    if draw["variant"] == "scaled":
        return values * draw["factor"]
    if draw["variant"] == "positive":
        return values.abs()
    if draw["variant"] in ("uneven", "damped"):
        return _uneven(values, shape, enlarges=draw["variant"] == "uneven")
    return _widened(values) if draw["variant"] == "widened" else _with_specials(values)


def vary(inputs: Inputs, draw: protocol.Draw, domains: list[str | None]) -> Inputs:
    """Applies the draw's variant to every input that may change, or to the arguments in `only`."""
    if draw["variant"] in ("own", "graph"):
        return inputs

    def varied(index: int, storage: Tensor) -> Tensor:
        arguments = inputs.arguments_of(index)
        declared = {domains[argument] for argument in arguments if argument < len(domains)}
        chosen = not draw["only"] or not arguments.isdisjoint(draw["only"])
        # Scaling or shifting probabilities would break their range or their sum.
        if not chosen or declared & {"fixed", "probability"} or not is_data(storage):
            return storage
        values = real_view(storage)
        changed = _changed(values, draw, next(view.shape for view in inputs.views if view.storage == index))
        if "positive" in declared:
            changed = torch.where(changed == 0, values, changed.abs())
        return changed.view(storage.dtype)

    return inputs.with_storages(varied)
