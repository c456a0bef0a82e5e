"""Which stretches of native code wrote values that reach a call's result.

A stretch is native code running between two of its calls, and they are numbered from 1. Each storage has the
checksum that it had when it was last looked at. If that has changed, or if the storage comes from nowhere,
something other than an operator wrote it: one of the stretches since then or, if there was none, Python.

Nothing shows what native code or Python reads. So what they write is taken to rest on all that native code wrote
before, and a storage's history is one number: the last stretch that its values rest on.
"""

import ctypes
import functools
import gc
import itertools
import weakref
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, UntypedStorage

from winnow.worker.dispatch import UNINITIALISED, Operator, plain_tensors

# A whole storage is summed for however small a view, so a loop over a large one's rows would take quadratic time.
_FREE_BYTES = 2 << 30
_BYTES_PER_BYTE_USED = 8
# For looking at every storage around a native call, and not only at its arguments.
_SWEEP_BYTES = 256 << 20
_LEAST_BYTES_CHARGED = 4096
_POISON = 0xA5

_COPIES = {"aten::clone", "aten::copy_", "aten::_to_copy"}
_FILLS = {"aten::fill_", "aten::zero_", "aten::scalar_tensor"} | {
    f"aten::{form.format(value)}"
    for value in ("zeros", "ones", "full")
    for form in ("{}", "{}_like", "new_{}")
}
_OVERWRITE_SELF = {"aten::copy_", "aten::fill_", "aten::zero_"}


def followed_tensors(value: Any) -> list[Tensor]:
    """Those whose values lie in the CPU's memory, as they are."""
    return [
        tensor
        for tensor in plain_tensors(value)
        if tensor.is_cpu and torch._C._has_storage(tensor) and not torch._is_functional_tensor(tensor)
    ]


def checksum(storage: UntypedStorage) -> int:
    address = storage.data_ptr()
    return zlib.crc32((ctypes.c_char * storage.nbytes()).from_address(address)) if address else 0


@dataclass
class _Record:
    storage: "weakref.ref[UntypedStorage]"
    owned: bool  # Other memory may be gone while its storage lives, and is read only when the model uses it.
    checksum: int = 0
    looked_at: int = 0  # After so many stretches.
    rests_on: int = 0
    computed: bool = True  # Or else it holds an input, a copy of one, or one number all over.


@functools.cache
def _written_arguments(operator: Operator) -> list[tuple[int, str, bool]]:
    """Each one's position and name, and whether its old values are ignored."""
    if not hasattr(operator, "_schema"):
        return []
    schema = operator._schema
    # Unlike the schema, this knows that batch norm updates its statistics.
    info = torch._C._SchemaInfo(schema)
    return [
        (position, argument.name, argument.is_out or schema.name in _OVERWRITE_SELF)
        for position, argument in enumerate(schema.arguments)
        if info.is_mutable(argument.name)
    ]


class Dataflow:
    def __init__(self, arguments: Any) -> None:
        self.stretches = 0
        self.in_native_code = False  # Whether that ran last, and not Python.
        self.last_writer = 0
        self._written: list[tuple[int, int]] = []  # The first and last of stretches of which one wrote.
        self._records: dict[int, _Record] = {}
        self._at_address: dict[int, _Record] = {}
        self._live_bytes = 0
        self._allowance = _FREE_BYTES
        self._gave_up = False
        self._sweep_allowance = _SWEEP_BYTES
        alive = followed_tensors([value for value in gc.get_objects() if issubclass(type(value), Tensor)])
        owned = [t for t in alive if t.untyped_storage().resizable()]
        for tensor in (*followed_tensors(arguments), *owned):
            self.add_given(tensor)

    def add_given(self, tensor: Tensor) -> None:
        """One whose values nobody computed in this call."""
        if tensor.untyped_storage()._cdata not in self._records:
            self._add(tensor.untyped_storage()).computed = False

    def note_write(self, first: int | None = None) -> int:
        """Native code has put values somewhere: in the last stretch, or in one from `first` on."""
        self._written.append((first or self.stretches, self.stretches))
        self.last_writer = self.stretches
        return self.stretches

    def from_outside(self) -> int:
        """What a value rests on that the code which ran last has made without an operator."""
        return self.note_write() if self.in_native_code else self.last_writer

    def look_at(self, tensors: Iterable[Tensor]) -> list[_Record]:
        records: dict[int, _Record] = {}
        for tensor in tensors:
            storage = tensor.untyped_storage()
            if storage._cdata not in records:
                self._allowance += _BYTES_PER_BYTE_USED * min(tensor.nbytes, storage.nbytes())
                records[storage._cdata] = self._look_at(storage)
        return list(records.values())

    def sweep(self, tensors: list[Tensor]) -> None:
        """Where native code starts or ends, which may reach any memory, and is known to reach `tensors`."""
        done = set(map(id, self.look_at(tensors)))
        if self._live_bytes > self._sweep_allowance:
            self.last_writer = self.stretches
            return
        self._sweep_allowance -= self._live_bytes
        for record in list(self._records.values()):
            if record.owned and id(record) not in done and (storage := record.storage()) is not None:
                self._look_at(storage)

    def before_operator(
        self, name: str, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[list[_Record], list[Tensor]]:
        """What it reads, and the arguments that it writes."""
        if name == "aten::set_" or name.endswith("_like") or name.startswith("aten::new_"):
            return [], []
        given: dict[int | str, Any] = {**dict(enumerate(args)), **kwargs}  # type: ignore[dict-item]
        written: list[Tensor] = []
        for position, keyword, overwritten in _written_arguments(operator):
            key = position if position < len(args) else keyword
            tensors = followed_tensors(given.get(key))
            written += tensors
            if overwritten and all(t.nbytes == t.untyped_storage().nbytes() for t in tensors):
                given.pop(key, None)
        return self.look_at(followed_tensors(list(given.values()))), written

    def after_operator(self, name: str, read: list[_Record], written: list[Tensor], rests_on: int) -> None:
        for tensor in written:
            storage = tensor.untyped_storage()
            # Or else a kernel that writes what the memory happens to hold would not be seen.
            if name in UNINITIALISED:
                ctypes.memset(storage.data_ptr(), _POISON, storage.nbytes())
            record = self._records.get(storage._cdata)
            if record is None:
                record = self._add(storage)
            else:
                self._allowance += _BYTES_PER_BYTE_USED * min(tensor.nbytes, storage.nbytes())
                record.checksum, record.looked_at = self._checksum(storage), self.stretches
            others = [source for source in read if source is not record]
            copied = name in _COPIES and any(
                source.checksum == record.checksum and not source.computed for source in others
            )
            filled = name in _FILLS and not any(source.computed for source in read)
            record.rests_on, record.computed = rests_on, not (copied or filled)

    def stretches_behind(self, results: list[Tensor], rests_on: int | None) -> list[bool]:
        """For each stretch, whether the results may hold its work. `rests_on` is for the other results, if any."""
        records = self.look_at(results)
        # If the right answer is an input or all zeros, a kernel leaves no mark. Nor has an operator done its work.
        unmarked = rests_on is None and not any(record.computed for record in records)
        if unmarked or self._gave_up:
            return [True] * self.stretches
        last = max([rests_on or 0, *(record.rests_on for record in records)])
        steps = [0] * (self.stretches + 1)
        for first, final in self._written:
            steps[first - 1] += 1
            steps[final] -= 1
        return [count > 0 and i < last for i, count in enumerate(itertools.accumulate(steps[:-1]))]

    def _look_at(self, storage: UntypedStorage) -> _Record:
        record = self._records.get(storage._cdata)
        if record is None:
            return self._add_unknown(storage)
        now = self._checksum(storage)
        if now != record.checksum:
            by_native_code = record.looked_at < self.stretches
            rests_on = self.note_write(record.looked_at + 1) if by_native_code else self.last_writer
            record.checksum, record.rests_on, record.computed = now, max(record.rests_on, rests_on), True
        record.looked_at = self.stretches
        return record

    def _add_unknown(self, storage: UntypedStorage) -> _Record:
        known = self._at_address.get(storage.data_ptr())
        original = known.storage() if known else None
        record = self._add(storage)
        # Known memory that from_blob has wrapped again.
        if known and original is not None and (known.owned or original.nbytes() <= storage.nbytes()):
            known = self._look_at(original)
            record.rests_on, record.computed = known.rests_on, known.computed
        elif storage.nbytes() > 0:
            record.rests_on = self.from_outside()
        return record

    def _add(self, storage: UntypedStorage) -> _Record:
        key, address = storage._cdata, storage.data_ptr()
        size = max(storage.nbytes(), _LEAST_BYTES_CHARGED)
        self._live_bytes += size
        self._allowance += _BYTES_PER_BYTE_USED * size

        def forget(_: object) -> None:
            self._live_bytes -= size
            if self._at_address.get(address) is self._records.pop(key):
                del self._at_address[address]

        record = _Record(
            weakref.ref(storage, forget), storage.resizable(), self._checksum(storage), self.stretches
        )
        self._records[key] = record
        self._at_address.setdefault(address, record)
        return record

    def _checksum(self, storage: UntypedStorage) -> int:
        self._allowance -= storage.nbytes()
        self._gave_up |= self._allowance < 0
        return 0 if self._gave_up else checksum(storage)
