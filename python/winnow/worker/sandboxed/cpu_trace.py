"""What ran during one call on the CPU, and the most memory that it held. On a GPU, CUPTI and PyTorch tell."""

import sys
from collections.abc import Callable
from time import perf_counter
from types import FrameType
from typing import Any

from torch.multiprocessing.reductions import StorageWeakRef

from winnow.worker import protocol
from winnow.worker.dispatch import Operator, fresh_tensors, operator_name, watching
from winnow.worker.sandboxed import extensions

_MAX_ACTIVITIES = 50_000
_PYTORCH_NAMESPACES = (
    "aten::",
    "prim::",
    "prims::",
    "mkl::",
    "mkldnn::",
    "onednn::",
    "quantized::",
    "profiler::",
    "c10d::",
    "_c10d_functional::",
)


class CpuTrace:
    def __init__(self) -> None:
        self.activities: list[protocol.CpuActivity] = []
        self.peak_bytes = 0
        self._live: list[tuple[StorageWeakRef, int]] = []
        self._origin = perf_counter()
        self._seconds_in_operators = 0.0
        self._entered: list[tuple[float, float, int | None]] = []

    def run(self, model: Callable[..., Any], *arguments: Any) -> Any:
        sys.setprofile(self._on_event)
        try:
            with watching(self._on_operator):
                return model(*arguments)
        finally:
            sys.setprofile(None)

    def _add(self, name: str, start: float, seconds: float, own: bool) -> None:
        if len(self.activities) < _MAX_ACTIVITIES:
            start_us, duration_us = (start - self._origin) * 1e6, max(seconds, 0) * 1e6
            self.activities.append(
                {"name": name, "start_us": start_us, "duration_us": duration_us, "own": own}
            )

    def _on_event(self, frame: FrameType, event: str, function: Any) -> None:
        if not event.startswith("c_") or not extensions.is_extension_function(function):
            return
        if event == "c_call":
            self._entered.append((perf_counter(), self._seconds_in_operators, extensions.raw_accesses()))
        elif self._entered:
            start, in_operators, accesses = self._entered.pop()
            seconds = perf_counter() - start - (self._seconds_in_operators - in_operators)
            # A function that never touches a tensor's memory only calls PyTorch's operators.
            if accesses is None or extensions.raw_accesses() != accesses:
                self._add(function.__name__, start, seconds, own=True)

    def _on_operator(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = operator_name(operator)
        before, count = self._seconds_in_operators, len(self.activities)
        start = perf_counter()
        result = operator(*args, **kwargs)
        seconds = perf_counter() - start
        # An operator that the candidate registered in Python has listed what it called.
        if len(self.activities) == count and not getattr(operator, "is_view", False) and "empty" not in name:
            own = not name.startswith(_PYTORCH_NAMESPACES) and (
                extensions.native_operators_loaded() or name.startswith("winnow::")
            )
            self._add(name, start, seconds, own)
        self._note_memory(result, (args, kwargs))
        self._seconds_in_operators = before + perf_counter() - start
        return result

    def _note_memory(self, result: Any, arguments: Any) -> None:
        storages = [tensor.untyped_storage() for tensor in fresh_tensors(result, arguments)]
        if storages:
            self._live = [entry for entry in self._live if not entry[0].expired()]
            self._live += [(StorageWeakRef(storage), storage.nbytes()) for storage in storages]
            self.peak_bytes = max(self.peak_bytes, sum(size for _, size in self._live))
