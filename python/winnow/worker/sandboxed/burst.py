"""Calls back to back, each on inputs of its own, inside one span of the judge's clock.

Whatever is done in that span besides the calls, a hostile candidate could skip, and spend on work that it does
not report. So all that needs no input is done before.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from winnow import _worker
from winnow.worker import native, protocol, ranks, staged
from winnow.worker.memory import Exchange
from winnow.worker.outputs import Outputs, plain_span

_UNTRACED = native.encode(
    {
        "timed": True,
        "cold_cache": False,
        "list_activities": False,
        "hold_us": 0,
        "events": True,
        "restored": True,
    }
)

Copy = tuple[
    int, int, int, list[int], list[int]
]  # To, from, the bytes of an element, the shape and the strides.


class ReadyCall(NamedTuple):
    forward: Callable[..., Any]
    arguments: tuple[Any, ...]
    tensors: list[Tensor]
    storages: list[Tensor]
    slot: staged.Slot
    reset: Callable[[], None]  # Restores the model's state and the seed.


def copies_into(exchange: Exchange, slot: staged.Slot, outputs: Outputs) -> list[Copy]:
    """Tells the native timer what to hand over. Outputs that do not fit stay, and are found wrong."""
    offsets = outputs.offsets(slot.outputs_offset)
    return [
        (exchange.address + offset, leaf.address, leaf.dtype.itemsize, leaf.shape, leaf.strides)
        for leaf, offset in zip(outputs.leaves, offsets, strict=False)
        if leaf.size > 0 and offsets[-1] <= slot.end
    ]


def _call_each(calls: list[ReadyCall]) -> list[Any]:
    return [call.forward(*call.arguments) for call in calls]


class Burst:
    def __init__(
        self, calls: list[ReadyCall], sizes: list[int], exchange: Exchange, device: torch.device
    ) -> None:
        remaining = iter(calls)
        self._groups = [list(itertools.islice(remaining, size)) for size in sizes]
        self._exchange = exchange
        self._shared = range(exchange.address, exchange.address + exchange.size)
        self._device = device
        self._held: list[Any] = []  # A group's results, until they are handed over.
        self._sizes: list[int] = []  # Of the last call's outputs.
        self._answer = protocol.BurstTimes(reuses_outputs=False, aliases_inputs=False)
        native.operate("stop_tracing")

    def run(self) -> protocol.BurstTimes:
        for group, following in itertools.zip_longest(self._groups, self._groups[1:]):
            group[0].reset()
            ranks.meet()  # Or else the first to start would count its wait for the others.
            _worker.call(_call_each, (group,), functools.partial(self._list_outputs, group), _UNTRACED)
            if following is not None and len(following) > 1:
                self._warm_caches(following)
            self._held = []
        return self._answer

    def _warm_caches(self, loop: list[ReadyCall]) -> None:
        """A plain loop uses the same few objects again and again. Here each call has its own, on a core just woken."""
        for call in loop:
            for tensor in call.tensors:
                tensor.data_ptr()
        _ = [torch.empty(size, dtype=torch.uint8, device=self._device) for size in self._sizes * len(loop)]

    def _copies(self, slot: staged.Slot, result: Any) -> list[Copy]:
        exchange, start = self._exchange, slot.outputs_offset
        span = None if slot.form["output_dtypes"] else plain_span(result, self._device)
        if span is not None and 0 < span[1] <= slot.end - start:
            address, size = span
            self._sizes = [size]
            self._answer["aliases_inputs"] |= self._is_in_inputs(address, slot)
            return [(exchange.address + start, address, 1, [size], [1])]
        outputs = Outputs(result, self._device, slot.form["output_dtypes"])
        self._held.append(outputs)
        self._sizes = [leaf.size for leaf in outputs.leaves]
        self._answer["aliases_inputs"] |= any(
            leaf.lies_in(self._shared) and self._is_in_inputs(leaf.address, slot) for leaf in outputs.leaves
        )
        return copies_into(exchange, slot, outputs)

    def _is_in_inputs(self, address: int, slot: staged.Slot) -> bool:
        if address not in self._shared:
            return False
        scratch = (slot.storages()[index] for index in slot.form["scratch"])
        offset = address - self._shared.start
        return not any(
            0 <= offset - start < count * getattr(torch, dtype).itemsize for start, count, dtype in scratch
        )

    def _list_outputs(self, group: list[ReadyCall], results: list[Any]) -> str:
        self._held = [results]
        copies: list[Copy] = []
        owners: dict[int, int] = {}
        for index, (call, result) in enumerate(zip(group, results, strict=True)):
            for copy in self._copies(call.slot, result):
                self._answer["reuses_outputs"] |= owners.setdefault(copy[1], index) != index
                copies.append(copy)
        return native.encode(copies)
