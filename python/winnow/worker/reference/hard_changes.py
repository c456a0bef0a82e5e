"""Each way in which one tensor is made hard, with the tensors that it fits and the usual fix."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from winnow.worker import protocol
from winnow.worker.memory import is_real
from winnow.worker.reference import variants


@dataclass(frozen=True)
class Change:
    kind: protocol.HardChangeKind
    fits: Callable[[Tensor], bool]
    make: Callable[[Tensor], Tensor]  # It may change its argument.
    remedy: str
    repeats: bool = False  # It can make different indices equal.


def _is_data(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and variants.is_data(tensor.flatten().contiguous())


def _rms(tensor: Tensor) -> float:
    values = variants.sample(tensor.flatten()).double()
    return float(values[values.abs() < 1e4].square().mean().sqrt().nan_to_num()) or 1.0


def _with_rms(rms: float, tensor: Tensor) -> Tensor:
    return tensor.double() * (rms / _rms(tensor))


def _offset(sign: int, tensor: Tensor) -> Tensor:
    """As far as the type still tells the values apart. Zeros are structure, and stay."""
    deviations = {torch.bfloat16: 16, torch.float16: 100}.get(tensor.dtype, 1000)
    return torch.where(tensor == 0, tensor, tensor + sign * deviations * _rms(tensor))


def _far_below_zero(tensor: Tensor) -> Tensor:
    """Where exp gives 0 in fp32. Half precision hardly tells values apart there, but a NaN still shows."""
    return torch.where(tensor == 0, tensor, tensor - 128 * _rms(tensor))


def _is_signed_half(tensor: Tensor) -> bool:
    return tensor.dtype in (torch.bfloat16, torch.float16) and _has_sign(-1, tensor)


def _has_sign(sign: int, tensor: Tensor) -> bool:
    return _is_data(tensor) and bool((sign * tensor > 0).any())


def _rows_of(value: float, tensor: Tensor) -> Tensor:
    rows = tensor.reshape(-1, tensor.shape[-1])
    if len(rows) > 1:
        rows[::3] = value
    else:
        rows[:, : rows.shape[1] // 2] = value
    return rows.view(tensor.shape)


def _tied(tensor: Tensor) -> Tensor:
    """Eight of its own values, so that the largest ones tie too."""
    ordered = variants.sample(tensor.flatten()).sort().values
    levels = ordered[(2 * torch.arange(8, device=tensor.device) + 1) * len(ordered) // 16]
    nearest = levels[torch.bucketize(tensor.contiguous().double(), levels.double()).clamp(max=7)]
    return torch.where(tensor == 0, tensor, nearest)


def _is_dense_data(tensor: Tensor) -> bool:
    """Sorting would move a triangle's zeros."""
    return _is_data(tensor) and float((tensor == 0).float().mean()) < 0.05


def _clustered(tensor: Tensor) -> Tensor:
    return tensor.sort(descending=True).values.roll(tensor.shape[-1] // 3, -1)


def is_index(tensor: Tensor) -> bool:
    return tensor.dtype in (torch.int32, torch.int64) and tensor.numel() > 0


def is_offsets(tensor: Tensor) -> bool:
    """Or the sorted ids of segments."""
    if not is_index(tensor) or tensor.dim() != 1 or len(tensor) < 3:
        return False
    return bool(tensor[0] == 0) and bool(tensor[-1] > 1) and bool((tensor.diff() >= 0).all())


def _mask_values(tensor: Tensor) -> tuple[float, float] | None:
    """The lower and the higher: False and True, 0 and 1, or what an additive mask adds."""
    if tensor.dim() == 0 or tensor.shape[-1] < 2:
        return None
    if tensor.dtype == torch.bool:
        return False, True
    if (
        tensor.is_complex()
        or tensor.numel() <= 3
        or (tensor.is_floating_point() and not is_real(tensor.dtype))
    ):
        return None
    if not (tensor.is_floating_point() or tensor.dtype in (torch.uint8, torch.int8) or is_index(tensor)):
        return None
    ends = float(tensor.min()), float(tensor.max())
    if not bool(((tensor == ends[0]) | (tensor == ends[1])).all()):
        return None
    if ends in ((0, 1), (1, 1)):
        return 0, 1
    return ends if ends[0] <= -1e4 and ends[1] == 0 and tensor.is_floating_point() else None


def _is_mask(tensor: Tensor) -> bool:
    return _mask_values(tensor) is not None


def _mask(pattern: Callable[[Tensor], Tensor], higher: bool, tensor: Tensor) -> Tensor:
    """Whether True keeps or hides is the problem's choice, so each pattern comes both ways."""
    low, high = _mask_values(tensor) or (0, 1)
    return tensor.fill_(low if higher else high).masked_fill_(pattern(tensor), high if higher else low)


def _columns(tensor: Tensor) -> Tensor:
    return torch.arange(tensor.shape[-1], device=tensor.device)


def _scattered(tensor: Tensor) -> Tensor:
    chosen = torch.rand(tensor.shape, device=tensor.device) < 0.5
    chosen[..., 0], chosen[..., -1] = True, False
    return chosen


def _whole_rows(tensor: Tensor) -> Tensor:
    return _rows_of(True, _scattered(tensor)) if tensor.numel() > tensor.shape[-1] else _columns(tensor) >= 0


def _first_tiles(tensor: Tensor) -> Tensor:
    return _columns(tensor) < 3 * tensor.shape[-1] // 4


def _padding(tensor: Tensor) -> Tensor:
    return _columns(tensor) >= torch.randint(
        1, tensor.shape[-1], (*tensor.shape[:-1], 1), device=tensor.device
    )


def _is_loose_index(tensor: Tensor) -> bool:
    return is_index(tensor) and tensor.numel() > 1 and not is_offsets(tensor)


def _duplicated(tensor: Tensor) -> Tensor:
    """Whole rows are repeated, since the experts of one token, say, have to differ."""
    rows = tensor if len(tensor) > 2 else tensor.movedim(-1, 0)
    rows[1::2] = rows[::2][: len(rows) // 2].clone()
    rows[: len(rows) // 4] = rows[0].clone()
    return tensor


def _is_lengths(tensor: Tensor) -> bool:
    return is_index(tensor) and tensor.dim() <= 1 and bool((tensor > 0).all())


def _shorter(tensor: Tensor) -> Tensor:
    shorter = (tensor * torch.rand(tensor.shape, device=tensor.device)).ceil().clamp(min=1).to(tensor.dtype)
    if tensor.numel() > 1:
        shorter[0] = 1
    return shorter


def _some(value: int, tensor: Tensor) -> Tensor:
    flat = tensor.flatten()
    flat[::3] = value
    return flat.view(tensor.shape)


def _empty_segments(tensor: Tensor) -> Tensor:
    positions = torch.arange(len(tensor), device=tensor.device)
    emptied = tensor[positions - positions % 3]
    emptied[-2:] = tensor[-1]
    emptied[0] = 0
    return emptied


def _skipped_ids(tensor: Tensor) -> Tensor:
    return torch.where(tensor == tensor[-1], tensor, tensor - tensor % 2)


def _other_constant(tensor: Tensor) -> Tensor:
    noise = torch.rand(tensor.shape, device=tensor.device)
    return tensor * (0.5 + noise / 2) if bool(tensor.any()) else noise


def _transposed(tensor: Tensor) -> Tensor:
    return tensor.mT.contiguous().mT


def _within_wider(step: int, padding: int, tensor: Tensor) -> Tensor:
    width = step * tensor.shape[-1]
    return tensor.new_zeros(*tensor.shape[:-1], width + padding)[..., :width:step].copy_(tensor)


def _misaligned(tensor: Tensor) -> Tensor:
    return tensor.new_zeros(tensor.numel() + 1)[1:].view(tensor.shape).copy_(tensor)


def _has_rows(tensor: Tensor) -> bool:
    return tensor.dim() > 1 and tensor.shape[-1] > 1 and math.prod(tensor.shape[:-1]) > 1


def ignoring(index: int) -> Change:
    remedy = "skip the labels that equal ignore_index, and leave them out of the mean's count"
    return Change("integers", _is_loose_index, functools.partial(_some, index), remedy)


def _changes() -> dict[str, Change]:
    part = functools.partial
    large = (
        "subtract the maximum before exp, branch where exp would overflow, and keep squares and sums in fp32"
    )
    offset = "subtract the mean before squaring, and start a maximum at -inf"
    ordered = "assume nothing about where the largest values lie"
    strided = "use the strides, or call .contiguous() first"
    empty = "give an empty segment the reference's value, and read nothing for it"
    masks = {
        "scattered values": (_scattered, "read the mask in every call, and assume nothing about its pattern"),
        "padded rows": (_padding, "read the mask in every call, and assume nothing about its pattern"),
        "whole rows": (
            _whole_rows,
            "give a fully masked row the reference's value, and do not divide 0 by 0",
        ),
        "the first tiles": (_first_tiles, "while the running maximum is -inf, subtract 0 in its place"),
    }
    return {
        "values with an rms of 12": Change("values", _is_data, part(_with_rms, 12), large),
        "values with an rms of 100": Change("values", _is_data, part(_with_rms, 100), large),
        "a large positive offset": Change("values", part(_has_sign, 1), part(_offset, 1), offset),
        "a large negative offset": Change("values", part(_has_sign, -1), part(_offset, -1), offset),
        "values far below zero": Change("values", _is_signed_half, _far_below_zero, offset),
        "rows of zeros": Change(
            "values", _is_data, part(_rows_of, 0), "keep the reference's eps or floor wherever you divide"
        ),
        "ties": Change(
            "values", _is_data, _tied, "treat equal values as the reference does: argmax gives the first"
        ),
        "sorted rows": Change("values", _is_dense_data, lambda tensor: tensor.sort().values, ordered),
        "the largest values clustered": Change("values", _is_dense_data, _clustered, ordered),
        **{
            f"a mask with {name} {'set' if higher else 'cleared'}": Change(
                "mask", _is_mask, part(_mask, pattern, higher), remedy
            )
            for name, (pattern, remedy) in masks.items()
            for higher in (False, True)
        },
        "duplicates": Change(
            "integers",
            _is_loose_index,
            _duplicated,
            "add atomically, or sort first: an index can come twice",
            True,
        ),
        "shorter lengths": Change(
            "integers", _is_lengths, _shorter, "read every length, and mask what lies beyond it", True
        ),
        "lengths of 0": Change("integers", _is_lengths, part(_some, 0), empty, True),
        "empty segments": Change("integers", is_offsets, _empty_segments, empty, True),
        "even offsets or ids": Change("integers", is_offsets, _skipped_ids, empty, True),
        "other values of a constant": Change(
            "constant",
            lambda tensor: tensor.is_floating_point() and is_real(tensor.dtype),
            _other_constant,
            "read this input in every call, although the problem always gives the same",
        ),
        "a transposed layout": Change(
            "strided", lambda tensor: tensor.dim() > 1 and min(tensor.shape[-2:]) > 1, _transposed, strided
        ),
        "rows of a wider tensor": Change("strided", _has_rows, part(_within_wider, 1, 16), strided),
        "every other element": Change(
            "strided",
            lambda tensor: tensor.dim() > 0 and tensor.shape[-1] > 1,
            part(_within_wider, 2, 0),
            strided,
        ),
        "an offset of one element": Change(
            "misaligned",
            Tensor.is_contiguous,
            _misaligned,
            "check the address before a vector load, or copy a misaligned input",
        ),
    }


CHANGES = _changes()
