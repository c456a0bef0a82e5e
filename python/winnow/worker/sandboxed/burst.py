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
from winnow.worker import native, protocol, ranks
from winnow.worker.memory import Exchange
from winnow.worker.outputs import Outputs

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


class ReadyCall(NamedTuple):
    forward: Callable[..., Any]
    arguments: tuple[Any, ...]
    tensors: list[Tensor]
    slot: protocol.Slot
    reset: Callable[[], None]  # Restores the model's state and the seed.


def copies_into(exchange: Exchange, slot: protocol.Slot, outputs: Outputs) -> list[protocol.Native]:
    """Tells the native timer what to hand over. Outputs that do not fit stay, and are found wrong."""
    offsets = outputs.offsets(slot["outputs_offset"])
    return [
        {
            "to": exchange.address + offset,
            "from": leaf.address,
            "element_bytes": leaf.dtype.itemsize,
            "shape": leaf.shape,
            "strides": leaf.strides,
        }
        for leaf, offset in zip(outputs.leaves, offsets, strict=False)
        if leaf.size > 0 and offsets[-1] <= slot["end_offset"]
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
        self._device = device
        self._held: list[Outputs] = []
        self._reuses_outputs = False
        native.operate("stop_tracing")

    def run(self) -> bool:
        """Gives whether a call has overwritten the output of another in its group."""
        for group, following in itertools.zip_longest(self._groups, self._groups[1:]):
            group[0].reset()
            ranks.meet()  # Or else the first to start would count its wait for the others.
            _worker.call(_call_each, (group,), functools.partial(self._list_outputs, group), _UNTRACED)
            if following is not None and len(following) > 1:
                self._warm_caches(following, self._held[0])
            self._held = []
        return self._reuses_outputs

    def _warm_caches(self, loop: list[ReadyCall], outputs: Outputs) -> None:
        """A plain loop uses the same few objects again and again. Here each call has its own, on a core just woken."""
        for call in loop:
            for tensor in call.tensors:
                tensor.data_ptr()
        sizes = [leaf.size for leaf in outputs.leaves] * len(loop)
        _ = [torch.empty(size, dtype=torch.uint8, device=self._device) for size in sizes]

    def _list_outputs(self, group: list[ReadyCall], results: list[Any]) -> str:
        self._held = [Outputs(result, self._device) for result in results]
        owners: dict[int, int] = {}
        for index, outputs in enumerate(self._held):
            self._reuses_outputs |= any(
                owners.setdefault(leaf.address, index) != index for leaf in outputs.leaves if leaf.size
            )
        pairs = zip(group, self._held, strict=True)
        return native.encode(
            [copy for call, outputs in pairs for copy in copies_into(self._exchange, call.slot, outputs)]
        )
