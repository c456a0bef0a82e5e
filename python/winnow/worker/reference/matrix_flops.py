"""The operations of one matrix operator, two for each multiply-add.

PyTorch's own formulas ignore masks, sparsity and a convolution's groups, miss many operators, and raise on
grouped-query attention. Operators and arguments go by name here, because releases differ in which they have.
"""

import math
import sys
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import torch
from torch import Tensor

from winnow.worker.dispatch import Operator, operator_name
from winnow.worker.reference import attention_flops
from winnow.worker.reference.attention_flops import Named

# The names of each product's factors. The first one's last dimension is summed over.
FACTORS = {
    **dict.fromkeys(("mm", "bmm", "_int_mm", "_scaled_mm", "_scaled_mm_v2"), ("self", "mat2")),
    **dict.fromkeys(("_grouped_mm", "_scaled_grouped_mm", "_scaled_grouped_mm_v2"), ("self", "mat2")),
    **dict.fromkeys(("_weight_int8pack_mm", "_weight_int4pack_mm"), ("self", "mat2")),
    **dict.fromkeys(
        ("_weight_int4pack_mm_for_cpu", "_weight_int4pack_mm_with_scales_and_zeros"), ("self", "mat2")
    ),
    **dict.fromkeys(
        ("addmm", "_addmm_activation", "_sparse_addmm", "sparse_sampled_addmm"), ("mat1", "mat2")
    ),
    **dict.fromkeys(("baddbmm", "addbmm"), ("batch1", "batch2")),
    **dict.fromkeys(("vdot", "_sparse_mm_reduce_impl", "_sparse_sparse_matmul"), ("self", "other")),
    "mv": ("self", "vec"),
    "addmv": ("mat", "vec"),
    "dot": ("self", "tensor"),
    "mkldnn_linear": ("self", "weight"),
    "_mixed_dtypes_linear": ("input", "weight"),
    "_euclidean_dist": ("x1", "x2"),
}
_SPARSE = (torch.sparse_csr, torch.sparse_csc, torch.sparse_bsr, torch.sparse_bsc)


def short_name(operator: Operator) -> str:
    """Such as "addmm", for aten::addmm and for aten::addmm_."""
    return operator_name(operator).removeprefix("aten::").removesuffix("_")


def by_name(operator: Operator, args: tuple[Any, ...], kwargs: Named) -> Named:
    """Arguments that have their default may be missing."""
    names = (argument.name for argument in operator._schema.arguments)
    return dict(zip(names, args, strict=False)) | kwargs


def _density(tensor: Tensor) -> Fraction:
    if not tensor.is_sparse and tensor.layout not in _SPARSE:
        return Fraction(1)
    stored = tensor._values() if tensor.is_sparse else tensor.values()
    return Fraction(stored.numel(), max(tensor.numel(), 1))


def _product(name: str, given: Named, result: Any) -> int:
    left, right = (given[factor] for factor in FACTORS[name])
    result = result[0] if isinstance(result, tuple) else result
    terms = result.numel() * left.size(-1) * _density(left) * _density(right)
    if name == "addbmm":
        terms *= len(left)
    elif name == "sparse_sampled_addmm":
        terms *= _density(result)
    elif "grouped" in name and left.dim() == right.dim() == 2:  # The groups divide the sum between them.
        terms /= max(len(result), 1)
    return int(2 * terms)


def _convolution(name: str, given: Named, result: Any) -> int:
    """Each gradient, of the input and of the weight, costs what the forward pass does."""
    if given.get("transposed") or "transpose" in name:
        swept = given["input" if "input" in given else "self"]
    else:
        swept = given.get("grad_output", result)
    passes = sum(given["output_mask"][:2]) if "output_mask" in given else 1
    return int(2 * passes * swept.numel() * math.prod(given["weight"].shape[1:]))


def _time_first_convolution(_: str, given: Named, result: Any) -> int:
    return int(2 * result.numel() * math.prod(given["weight"].shape[:2]))


def _recurrence(name: str, given: Named, _: Any) -> int:
    """Each step multiplies by every matrix once."""
    if "cudnn" in name:
        matrices = [weight for weight in given["weight"] if weight.dim() == 2]
    else:  # The two after the input, whose names differ between the passes.
        matrices = list(given.values())[1:3]
    steps = math.prod(given["input"].shape[:-1])
    return int((4 if name.endswith("backward") else 2) * steps * sum(map(Tensor.numel, matrices)))


def _trilinear(_name: str, given: Named, _: Any) -> int:
    shapes = [list(given[f"i{factor}"].shape) for factor in (1, 2, 3)]
    for factor, shape in enumerate(shapes, start=1):
        for dimension in sorted(given[f"expand{factor}"]):
            shape.insert(dimension, 1)
    return int(2 * math.prod(map(max, *shapes)))


_CONVOLUTIONS = (
    "convolution",
    "convolution_backward",
    "convolution_overrideable",
    "_convolution",
    "_conv_depthwise2d",
    "_slow_conv2d_forward",
    "cudnn_convolution",
    "cudnn_convolution_add_relu",
    "cudnn_convolution_relu",
    "cudnn_convolution_transpose",
    "mkldnn_convolution",
)
_FORMULAS: dict[str, Callable[[str, Named, Any], int]] = {
    **dict.fromkeys(FACTORS, _product),
    **dict.fromkeys(_CONVOLUTIONS, _convolution),
    **dict.fromkeys(("_cudnn_rnn", "mkldnn_rnn_layer"), _recurrence),
    **dict.fromkeys(attention_flops.FUSED, attention_flops.attention),
    "_native_multi_head_attention": attention_flops.attention_layer,
    "_transformer_encoder_layer_fwd": attention_flops.attention_layer,
    "_trilinear": _trilinear,
    "conv_tbc": _time_first_convolution,
}
_WITH_TWO_PASSES = (*attention_flops.FUSED, "_cudnn_rnn", "mkldnn_rnn_layer")
_FORMULAS |= {name + end: _FORMULAS[name] for name in _WITH_TWO_PASSES for end in ("_forward", "_backward")}


def matrix_flops(operator: Operator, args: tuple[Any, ...], kwargs: Named, result: Any) -> int:
    """0 for any other operator."""
    name = short_name(operator)
    if name in _FORMULAS:
        return _FORMULAS[name](name, by_name(operator, args, kwargs), result)
    if name in ("flex_attention", "flex_attention_backward"):
        return attention_flops.flex_attention(name, args)
    # A library that has given its own operators formulas has imported this, which takes seconds.
    registry = getattr(sys.modules.get("torch.utils.flop_counter"), "flop_registry", {})
    formula = registry.get(getattr(operator, "overloadpacket", None))
    return 0 if formula is None else int(formula(*args, **kwargs, out_val=result))
