"""Poison and guard bands for the memory that a candidate allocates during an untimed call."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from winnow.worker import native, protocol
from winnow.worker.dispatch import UNINITIALISED, Operator, fresh_tensors, operator_name
from winnow.worker.memory import GUARD_BYTES, dtype_name
from winnow.worker.native import Span

# Unlike the poison around the inputs, so that copying from beyond an input to beyond an output shows.
_GUARD_BYTE = 0xA5
# A kernel may also write into an operator's result, but a long loop of operators must not crawl.
_MAX_RESULTS_GUARDED = 256
_HELD_BYTES = 1 << 30


@dataclass
class _Guarded:
    whole: Tensor
    inner: StorageWeakRef
    description: str

    def bands(self) -> list[Span]:
        start = self.whole.data_ptr()
        return [
            Span(at, GUARD_BYTES, byte=_GUARD_BYTE) for at in (start, start + len(self.whole) - GUARD_BYTES)
        ]


class Guards:
    """Moves each new tensor into the middle of a larger allocation."""

    def __init__(self, device: torch.device, poison: int) -> None:
        self._device = device
        self._poison = poison
        self._held: list[_Guarded] = []
        self._held_bytes = 0
        self._results = 0
        self._overruns: list[protocol.Overrun] = []

    def __call__(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = operator_name(operator)
        if name in ("aten::resize_", "aten::resize_as_"):
            _make_resizable(args[0])
        result = operator(*args, **kwargs)
        uninitialised = name in UNINITIALISED
        if not uninitialised and self._results >= _MAX_RESULTS_GUARDED:
            return result
        if not self._can_move(result) or not fresh_tensors(result, (args, kwargs)):
            return result
        self._results += not uninitialised
        return self._guarded(result, keep_values=not uninitialised)

    def _can_move(self, result: Any) -> bool:
        if type(result) is not Tensor or result.device != self._device or result.is_conj() or result.is_neg():
            return False
        return self._device.type == "cpu" or not torch.cuda.is_current_stream_capturing()

    def _guarded(self, tensor: Tensor, keep_values: bool) -> Tensor:
        size = tensor.untyped_storage().nbytes()
        if self._held_bytes > _HELD_BYTES:
            self._check_and_release([held for held in self._held if held.inner.expired()])
        whole = torch.full((size + 2 * GUARD_BYTES,), _GUARD_BYTE, dtype=torch.uint8, device=self._device)
        inside = whole[GUARD_BYTES:-GUARD_BYTES]
        if keep_values:
            inside.copy_(whole.new_empty(0).set_(tensor.untyped_storage()))
        else:
            inside.fill_(self._poison)
        # A storage of its own, so that the tensor's storage offset is what it would have been.
        storage = whole.untyped_storage()[GUARD_BYTES : GUARD_BYTES + size]
        description = f"{dtype_name(tensor.dtype)}{list(tensor.shape)}"
        self._held.append(_Guarded(whole, StorageWeakRef(storage), description))
        self._held_bytes += size
        return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())

    def _check_and_release(self, released: list[_Guarded]) -> None:
        native.synchronize()
        counts = native.count_differences([band for held in released for band in held.bands()])
        for held, before, after in zip(released, counts[::2], counts[1::2], strict=True):
            if before or after:
                self._overruns.append({"tensor": held.description, "before": before, "after": after})
        gone = set(map(id, released))
        self._held = [held for held in self._held if id(held) not in gone]
        self._held_bytes = sum(len(held.whole) for held in self._held)

    def overruns(self) -> list[protocol.Overrun]:
        self._check_and_release(self._held)
        return self._overruns[:1]


def failed_launches(device: torch.device) -> list[str]:
    """CUDA keeps a refused launch's error for the next one who asks, as PyTorch does after each of its own."""
    try:
        torch.ones(1, device=device)
    except RuntimeError as error:
        if not str(error).startswith("CUDA error"):
            raise
        return str(error).splitlines()[:1]
    return []


def _make_resizable(tensor: Tensor) -> None:
    if not tensor.untyped_storage().resizable():
        tensor.set_(tensor.untyped_storage().clone(), tensor.storage_offset(), tensor.shape, tensor.stride())
