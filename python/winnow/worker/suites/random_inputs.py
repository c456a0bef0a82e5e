"""The values that FlashInfer Trace and SOL-ExecBench give to an input of the type `random`.

They use up the generator as SOL-ExecBench does, so that `native` has its very numbers. A solution near the edge of
a tolerance passes on some and fails on others.
"""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Shape = tuple[int, ...]
_E2M1_MIDPOINTS = (0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0)


class Rule(NamedTuple):
    make: Callable[[Tensor], Tensor]  # From an unwritten tensor like the input.
    domain: str | None = None  # As in INPUT_DOMAINS.


def _uniform(low: float, high: float) -> Callable[[Tensor], Tensor]:
    return lambda values: values.uniform_(low, high)


def _causal(values: Tensor) -> Tensor:
    return values.fill_(torch.finfo(values.dtype).min).triu(1)


def _in_float32(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda values: function(torch.randn_like(values, dtype=torch.float32)).to(values.dtype)


def _of_angles(function: Callable[[Tensor], Tensor]) -> Rule:
    return Rule(_in_float32(lambda angles: function(angles.clamp(-math.pi, math.pi))))


PROBABILITIES = Rule(_in_float32(lambda logits: logits.softmax(-1)), "probability")
_DECAYS = {
    "A": _uniform(-1, -0.001),
    "A_log": _uniform(-5, -1),
    "g": _uniform(-5, 0),
    "A_cumsum": lambda values: values.uniform_(-0.1, 0).cumsum(-1),
}


def rule_by_name(name: str, description: str, shape: Shape) -> Rule | None:
    """SOL-ExecBench guesses what a float tensor is for. The first rule that fits decides."""
    said = description.lower()

    def named(pattern: str) -> bool:
        return re.fullmatch(pattern, name) is not None

    if named(r".*norm\d*_weight"):
        return Rule(torch.ones_like)
    if named(r".*norm\d*_bias"):
        return Rule(torch.zeros_like)
    is_square = len(shape) >= 2 and shape[-1] == shape[-2]
    if is_square and (named("(attention|causal)_mask") or ("attention mask" in said and "causal" in said)):
        return Rule(_causal)
    is_binary = any(
        words in said for words in ("binary", "{0, 1}", "0 or 1", "1.0 for valid", "0.0 for masked")
    )
    if named("(x|text|aspect_ratio|drop|attention)_mask") or (named(".*_mask") and is_binary):
        return Rule(lambda values: torch.randint_like(values, 2, dtype=torch.int64).to(values.dtype))
    if named("cos|cos_cached|rope_cos"):
        return _of_angles(torch.cos)
    if named("sin|sin_cached|rope_sin"):
        return _of_angles(torch.sin)
    if named(r"((.*_)?(rstd|std|var)|variance)\d*|.*_variance"):
        return Rule(lambda values: values.normal_().abs() + 0.1, "positive")
    if name in _DECAYS:
        return Rule(_DECAYS[name], "fixed")
    if named("(attn|attention|routing)_weights") or ("softmax" in said and "output" in said):
        return PROBABILITIES
    if len(shape) >= 2 and named(r"(weight|.*_(weights?|projs?|weight_matrix))\d*"):
        return Rule(lambda values: values.normal_() / math.sqrt(shape[-1]))
    return None


def packed_fp4(values: Tensor) -> Tensor:
    """Rounded to E2M1, two to a byte, with the even element in the low half."""
    codes = torch.bucketize(values.abs(), values.new_tensor(_E2M1_MIDPOINTS)) + 8 * (values < 0)
    return (codes[..., ::2] + 16 * codes[..., 1::2]).to(torch.uint8).view(torch.float4_e2m1fn_x2)


def random_tensor(shape: Shape, dtype: torch.dtype, device: torch.device) -> Tensor:
    if dtype == torch.bool:
        return torch.randint(2, shape, dtype=dtype, device=device)
    if not dtype.is_floating_point:
        limits = torch.iinfo(dtype)
        return torch.randint(
            max(limits.min, -1024), min(limits.max + 1, 1024), shape, dtype=dtype, device=device
        )
    if dtype.itemsize == 1:
        return torch.randn(shape, device=device).clamp_(-2, 2).to(dtype)
    return torch.randn(shape, dtype=dtype, device=device)
