"""Finds the entries of products that a mask makes needless, in attention that is spelled out by hand.

A product's result is followed through views and elementwise operators. If a mask then overwrites some entries,
and nothing else has read them, only the others were needed. The masked tensor is followed further, through the
softmax, and the product that takes it needs only the same entries.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from winnow.worker.dispatch import Operator, plain_tensors
from winnow.worker.reference.attention_flops import MASKED_BELOW, Named, true_share
from winnow.worker.reference.matrix_flops import FACTORS, by_name, matrix_flops, short_name

_ALL = Fraction(1)
_FILLS = {"masked_fill", "where", "index_put"}
_SUMS = {"add", "sub"}
_COPIES = {"_to_copy", "clone", "native_dropout", "native_dropout_backward"}
_SOFTMAXES = {"_softmax", "_safe_softmax"}
# These discard the gradient wherever their other operand, from the forward pass, was masked.
_MASKED_GRADIENTS = {"_softmax_backward_data", "threshold_backward"}


@dataclass(eq=False)
class Product:
    flops: int
    kept: Fraction = _ALL  # Of its result, by a mask.
    read_whole: bool = False

    @property
    def needed(self) -> int:
        return self.flops if self.read_whole else int(self.flops * self.kept)


@dataclass(frozen=True)
class _Trace:
    """What is known of a storage."""

    elements: int
    products: tuple[Product, ...]  # Each of its entries depends on one entry of each of these.
    kept: Fraction = _ALL


def _reads_no_values(name: str, operator: Operator) -> bool:
    is_view = getattr(operator, "is_view", False) or name == "_unsafe_view"
    return is_view or name.endswith("_like") or name.startswith("new_")


def _works_entry_by_entry(name: str, operator: Operator, traces: list[_Trace]) -> bool:
    if name in _SOFTMAXES or name in _MASKED_GRADIENTS:  # A softmax reads all but the masked entries.
        return any(trace.kept < 1 for trace in traces)
    return name in _FILLS or name in _COPIES or torch.Tag.pointwise in getattr(operator, "tags", ())


def _read_whole(traces: list[_Trace]) -> None:
    for trace in traces:
        for product in trace.products:
            product.read_whole |= trace.kept == 1


def _discard(traces: list[_Trace], kept: Fraction) -> None:
    for trace in traces:
        for product in trace.products:
            product.read_whole |= trace.kept == 1 and product.kept < 1  # Another mask may keep the rest.
            product.kept = min(product.kept, kept)


def _is_huge(value: Any) -> bool:
    if isinstance(value, Tensor):
        return value.is_floating_point() and bool((value.abs() > -MASKED_BELOW).any())
    return isinstance(value, int | float) and abs(value) > -MASKED_BELOW


def _unmasked_share(tensor: Tensor) -> Fraction:
    return 1 - true_share(tensor < MASKED_BELOW)


class MaskedProducts:
    def __init__(self) -> None:
        self.products: list[Product] = []
        self._traces: dict[StorageWeakRef, _Trace] = {}

    def add(self, operator: Operator, args: tuple[Any, ...], kwargs: Named, result: Any) -> None:
        """Takes every operator, after it has run."""
        name = short_name(operator)
        if _reads_no_values(name, operator):
            return
        flops = matrix_flops(operator, args, kwargs, result)
        if flops > 0:
            self.products.append(Product(flops))
        operands = [
            (tensor, trace) for tensor in plain_tensors((args, kwargs)) if (trace := self._trace(tensor))
        ]
        traces = [trace for _, trace in operands]
        output = next(iter(plain_tensors(result)), None)
        if output is None or not output.is_floating_point():
            _read_whole(traces)
        elif _works_entry_by_entry(name, operator, traces):
            aligned = [
                trace for tensor, trace in operands if tensor.numel() == trace.elements == output.numel()
            ]
            _read_whole(
                [
                    trace
                    for tensor, trace in operands
                    if not tensor.numel() == trace.elements == output.numel()
                ]
            )
            self._follow_entries(name, args, aligned, output)
        else:
            _read_whole(traces)
            if flops > 0 and name in FACTORS:
                self._follow_product(name, by_name(operator, args, kwargs), output)

    def _follow_entries(self, name: str, args: tuple[Any, ...], traces: list[_Trace], output: Tensor) -> None:
        kept = min((trace.kept for trace in traces), default=_ALL)
        if (name in _FILLS or (name in _SUMS and traces)) and any(map(self._is_mask, args)):
            kept = _unmasked_share(output)
            _discard(traces, kept)
        elif name in _MASKED_GRADIENTS:
            _discard(traces, kept)
        elif kept < 1:
            _read_whole(traces)
        self._record(output, {product for trace in traces for product in trace.products}, kept)

    def _follow_product(self, name: str, given: Named, output: Tensor) -> None:
        product = self.products[-1]
        for factor in plain_tensors([given[factor] for factor in FACTORS[name]]):
            if (trace := self._trace(factor)) and trace.kept < 1:
                # By its values too, since what came after the mask need not have left zeros in those places.
                product.flops = int(product.flops * max(trace.kept, true_share(factor != 0)))
                break
        if name in ("addmm", "baddbmm") and given.get("beta", 1) != 0 and self._is_mask(given["self"]):
            product.kept = _unmasked_share(output)
        self._record(output, {product}, product.kept)

    def _trace(self, tensor: Tensor) -> _Trace | None:
        return self._traces.get(StorageWeakRef(tensor.untyped_storage()))

    def _record(self, output: Tensor, products: set[Product], kept: Fraction) -> None:
        storage = StorageWeakRef(output.untyped_storage())
        followed = tuple(product for product in products if not product.read_whole)
        if followed or kept < 1:
            self._traces[storage] = _Trace(output.numel(), followed, kept)
        else:
            self._traces.pop(storage, None)

    def _is_mask(self, value: Any) -> bool:
        """A product's own huge values are data."""
        trace = self._trace(value) if isinstance(value, Tensor) and plain_tensors(value) else None
        return (trace is None or trace.kept < 1) and _is_huge(value)
