"""What ran during one call on the CPU, and the most memory that it held. On a GPU, CUPTI and PyTorch tell."""

import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from winnow.worker import protocol
from winnow.worker.dispatch import UNINITIALISED, fresh_tensors
from winnow.worker.outputs import Completed, tensors_in
from winnow.worker.sandboxed import constants, native_code
from winnow.worker.sandboxed.dataflow import Dataflow, followed_tensors
from winnow.worker.sandboxed.native_code import Step

_MAX_ACTIVITIES = 50_000
_LEAST_ADDRESS = 1 << 22


@dataclass
class _Call:
    name: str
    is_native: bool
    start: float
    seconds: float = 0  # Without the steps that it took, and the time that watching those took.
    own: bool = False


class CpuTrace:
    def __init__(self) -> None:
        self.activities: list[protocol.CpuActivity] = []
        self.peak_bytes = 0
        self._live: dict[int, weakref.ref[torch.UntypedStorage]] = {}
        self._live_bytes = 0
        self._origin = perf_counter()
        self._calls: list[_Call] = []
        self._running: list[_Call] = []
        self._credit: _Credit | None = None

    def run(self, model: Callable[..., Any], *arguments: Any) -> Any:
        self._credit = credit = _Credit(arguments) if native_code.is_loaded() else None
        with native_code.Watch(self._on_step).running():
            result = model(*arguments)
            listed, peak_bytes = len(self._calls), self.peak_bytes
            if credit and type(result) is Completed:
                result.extras = list(result.extras)  # Gathering them is no part of the call.
        self.peak_bytes = peak_bytes
        if credit:
            credit.settle(arguments, result)
        self._list([call for call in self._calls[:listed] if call.own or not call.is_native])
        return result

    def _on_step(self, step: Step) -> Any:
        entered = perf_counter()
        caller = self._running[-1] if self._running else None
        call = _Call(step.name, step.kind == "native", entered)
        try:
            if self._credit:
                result = self._credit.follow(step, call, caller, lambda: self._time(step, call))
            else:
                result = self._time(step, call)
            if step.operator is not None:
                self._note_memory(fresh_tensors(result, (step.args, step.kwargs)))
            return result
        finally:
            if caller:
                caller.seconds -= perf_counter() - entered

    def _time(self, step: Step, call: _Call) -> Any:
        if call.is_native or not (getattr(step.operator, "is_view", False) or step.name in UNINITIALISED):
            self._calls.append(call)
        self._running.append(call)
        call.start = perf_counter()
        try:
            return step.run()
        finally:
            call.seconds += perf_counter() - call.start
            self._running.pop()

    def _note_memory(self, fresh: list[Tensor]) -> None:
        for tensor in fresh:
            storage = tensor.untyped_storage()
            key, size = storage._cdata, storage.nbytes()

            def release(_: object, key: int = key, size: int = size) -> None:
                self._live_bytes -= size
                del self._live[key]

            if key not in self._live:
                self._live[key] = weakref.ref(storage, release)
                self._live_bytes += size
        self.peak_bytes = max(self.peak_bytes, self._live_bytes)

    def _list(self, calls: list[_Call]) -> None:
        listed, rest = calls[: _MAX_ACTIVITIES - 2], calls[_MAX_ACTIVITIES - 2 :]
        for own in {call.own for call in rest}:  # So that the share stays right.
            seconds = sum(call.seconds for call in rest if call.own == own)
            listed.append(_Call("later calls", own, rest[0].start, seconds, own))
        self.activities = [
            {
                "name": call.name,
                "start_us": (call.start - self._origin) * 1e6,
                "duration_us": max(call.seconds, 0) * 1e6,
                "own": call.own,
            }
            for call in listed
        ]


class _Credit:
    """Tells the dataflow what each step does, and in the end marks the native calls that are the model's own."""

    def __init__(self, arguments: Any) -> None:
        self._flow = Dataflow(arguments)
        self._constants = constants.known_for(arguments)
        self._from_operators: dict[
            Hashable, int
        ] = {}  # Sizes and the results of item(), and what they rest on.
        self._stretches: list[_Call] = []

    def follow(self, step: Step, call: _Call, caller: _Call | None, run: Callable[[], Any]) -> Any:
        self._end_stretch(caller)
        if step.kind == "pytorch":
            return self._follow_operator(step, run)
        given = (step.args, step.kwargs)
        self._flow.sweep(followed_tensors(given))
        first, result = self._flow.stretches + 1, None
        try:
            result = run()
            return result
        finally:
            self._end_stretch(call)
            self._flow.sweep(followed_tensors((given, result)))
            if call.is_native and _may_pass_values_unseen(given, result):
                self._flow.note_write(first)

    def settle(self, arguments: Any, result: Any) -> None:
        self._end_stretch(None)
        completed = result if type(result) is Completed else Completed(result, [])
        tensors = [*tensors_in((arguments, completed.result)), *(extra.tensor for extra in completed.extras)]
        leaves, rests_on = tree_leaves(completed.result), None
        if _has_opaque_tensor(tensors) or any(
            isinstance(leaf, numpy.ndarray | numpy.number) for leaf in leaves
        ):
            rests_on = self._flow.last_writer
        elif numbers := constants.numbers_in(leaves):
            # A small count or a flag may equal some size by chance.
            whole = any(isinstance(number, int) for number in numbers)
            rests_on = self._flow.last_writer if whole else self._of_numbers(numbers)
        behind = self._flow.stretches_behind(followed_tensors(tensors), rests_on)
        for call, counts in zip(self._stretches, behind, strict=True):
            call.own |= counts

    def _end_stretch(self, call: _Call | None) -> None:
        self._flow.in_native_code = call is not None and call.is_native
        if call is not None and call.is_native:
            self._stretches.append(call)
            self._flow.stretches += 1

    def _follow_operator(self, step: Step, run: Callable[[], Any]) -> Any:
        flow, given = self._flow, (step.args, step.kwargs)
        numbers = constants.numbers_given(step) - self._constants
        if step.name == "aten::lift_fresh":
            for tensor in followed_tensors(given):
                if numbers:
                    flow.look_at([tensor])
                else:
                    flow.add_given(tensor)
            return run()
        rests_on = self._of_numbers(numbers)
        # A view reads nothing. But reshape and the like are views that may copy, which only their result shows.
        is_view = getattr(step.operator, "is_view", False) and not rests_on
        read, written = ([], []) if is_view else flow.before_operator(step.name, step.operator, *given)
        stretches = flow.stretches
        result = run()
        fresh = followed_tensors(fresh_tensors(result, given))
        if is_view and fresh:
            read = flow.look_at(followed_tensors(given))
        if _has_opaque_tensor(given) or flow.stretches > stretches:  # Such as torch.cond, around native code.
            rests_on = flow.last_writer
        rests_on = max([rests_on, *(record.rests_on for record in read)])
        flow.after_operator(step.name, read, written + fresh, rests_on)
        if not (fresh or written):  # A view of a length or at an offset that native code chose.
            for record in read if numbers else []:
                record.rests_on = max(record.rests_on, rests_on)
        for number in constants.numbers_in((result, [tuple(tensor.shape) for tensor in fresh])):
            self._from_operators[number] = max(rests_on, self._from_operators.get(number, 0))
        return result

    def _of_numbers(self, numbers: set[Hashable]) -> int:
        known = self._from_operators
        return max((known[n] if n in known else self._flow.from_outside() for n in numbers), default=0)


def _has_opaque_tensor(value: Any) -> bool:
    """A sparse one, for example, whose values are not followed."""
    return sum(isinstance(leaf, Tensor) for leaf in tree_leaves(value)) > len(followed_tensors(value))


def _may_pass_values_unseen(given: Any, result: Any) -> bool:
    """Whether native code returned something other than tensors, or was given an array, an object or an address."""
    if any(leaf is not None and not isinstance(leaf, Tensor) for leaf in tree_leaves(result)):
        return True
    inert = Tensor | float | str | torch.dtype | torch.device | None
    return any(
        leaf >= _LEAST_ADDRESS if isinstance(leaf, int) else not isinstance(leaf, inert)
        for leaf in tree_leaves(given)
    )
