"""Changes to a draw's floating-point inputs that show faults which the problem's own values would hide."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from winnow.worker import protocol
from winnow.worker.inputs import Inputs
from winnow.worker.memory import is_real

_SAMPLE = 1 << 16


def _sample(values: Tensor) -> Tensor:
    return torch.cat([values[: _SAMPLE // 2], values[:: len(values) // _SAMPLE + 1]])


def _real_view(storage: Tensor) -> Tensor:
    return storage.view(storage.dtype.to_real())


def is_data(storage: Tensor) -> bool:
    """Floats with at most three distinct values are masks or labels."""
    if not is_real(storage.dtype):
        return False
    values = _real_view(storage)
    return (
        len(set(values[:64].nan_to_num().tolist())) > 3 or len(set(_sample(values).nan_to_num().tolist())) > 3
    )


def _widened(values: Tensor) -> Tensor:
    """Zeros stay: they are an input's structure, such as a triangle, a band or padding, and a kernel may skip them."""
    data = _sample(values).float()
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


def _change(variant: str, factor: float) -> Callable[[Tensor], Tensor]:
    return {"scaled": lambda values: values * factor, "widened": _widened, "specials": _with_specials}[
        variant
    ]


def vary(inputs: Inputs, draw: protocol.Draw, domains: list[str | None]) -> Inputs:
    """Applies the draw's variant to every input that may change, or to argument `only`."""
    if draw["variant"] in ("own", "graph"):
        return inputs
    change = _change(draw["variant"], draw["factor"])

    def varied(index: int, storage: Tensor) -> Tensor:
        arguments = inputs.arguments_of(index)
        declared = {domains[argument] for argument in arguments if argument < len(domains)}
        chosen = draw["only"] is None or draw["only"] in arguments
        # Scaling or shifting probabilities would break their range or their sum.
        if not chosen or declared & {"fixed", "probability"} or not is_data(storage):
            return storage
        values = _real_view(storage)
        changed = change(values)
        if "positive" in declared:
            changed = torch.where(changed == 0, values, changed.abs())
        return changed.view(storage.dtype)

    return inputs.with_storages(varied)


def nudged(inputs: Inputs, size: float, sign: int) -> Inputs:
    """A copy with every value moved by up to `size` of itself. The two signs move opposite ways on one seed."""
    return inputs.with_storages(lambda _, storage: _nudged(storage, size, sign))


def _nudged(storage: Tensor, size: float, sign: int) -> Tensor:
    if not is_data(storage):
        return storage.clone()
    values = _real_view(storage)
    noise = torch.empty_like(values, dtype=torch.promote_types(values.dtype, torch.float32)).uniform_(
        -size, size
    )
    noise *= sign
    if bool((_sample(values).frac() == 0).all()):
        noise += size  # Whole numbers may be indices, and must not drop below themselves.
    return noise.add_(1).mul_(values).to(values.dtype).view(storage.dtype)
