"""Splits what a model returned into its structure and its tensors, without running any code of the model's."""

import copy
import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy
import torch
from torch import Tensor

from winnow._held import Place
from winnow._shipped.trees import is_plain_object
from winnow.worker import protocol
from winnow.worker.memory import aligned, dtype_name

# The built-in type's own methods, which neither a subclass nor a patch can replace.
_Base = torch._C.TensorBase
_WithoutOverrides = torch._C.DisableTorchFunction
_dispatch_keys = torch._C._dispatch_keys
_MAX_DEPTH = 32


class Extra(NamedTuple):
    name: str
    role: protocol.TargetRole  # "gradient" or "buffer".
    tensor: Tensor


@dataclasses.dataclass
class Completed:
    """Forward's result, with the other tensors that are judged."""

    result: Any
    extras: Iterable[Extra]
    left: Iterable[Place] = ()  # In the arguments' lists, dicts and objects.


@dataclasses.dataclass
class Leaf:
    name: str  # "output[0]"
    tensor: Tensor
    address: int
    shape: list[int]
    strides: list[int]
    dtype: torch.dtype
    place: str  # Where the model left it.
    size: int
    role: protocol.TargetRole = "output"

    def lies_in(self, memory: range) -> bool:
        """Autograd may hand a gradient on as it came, so only an output counts."""
        return self.role == "output" and self.size > 0 and self.address in memory

    def header(self, inputs: list[Tensor]) -> protocol.OutputHeader:
        memories = (range(storage.data_ptr(), storage.data_ptr() + storage.nbytes) for storage in inputs)
        return {
            "name": self.name,
            "dtype": dtype_name(self.dtype),
            "shape": self.shape,
            "device": self.place,
            "aliases_input": any(map(self.lies_in, memories)),
        }


def _items(value: Any) -> list[tuple[int | str, Any]] | None:
    """A container's contents in a fixed order, each with its index or its key's text."""
    kind = type(value)
    if issubclass(kind, tuple | list):
        return list(enumerate(tuple.__iter__(value) if issubclass(kind, tuple) else list.__iter__(value)))
    if issubclass(kind, dict) or dataclasses.is_dataclass(kind) or is_plain_object(value):
        fields = dict.items(value) if issubclass(kind, dict) else vars(value).items()
        return sorted(((repr(key), item) for key, item in fields), key=lambda entry: entry[0])
    return None


def tensors_in(value: Any, depth: int = 0) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif depth < _MAX_DEPTH:
        for _, item in _items(value) or []:
            yield from tensors_in(item, depth + 1)


def with_leaves(value: Any, leaves: Iterator[Tensor]) -> Any:
    """Forward's result with other values, in the order of `Outputs.leaves`."""
    if isinstance(value, Completed):
        return with_leaves(value.result, leaves)
    if isinstance(value, Tensor):
        return next(leaves)
    if type(value) in (float, complex) or isinstance(value, numpy.ndarray | numpy.number):
        array = next(leaves).cpu().numpy()
        return array if isinstance(value, numpy.ndarray) else type(value)(array.item())
    if isinstance(value, tuple | list):
        items = [with_leaves(item, leaves) for item in value]
        return type(value)(*items) if hasattr(value, "_make") else type(value)(items)
    if _items(value) is not None:
        value = copy.copy(value)
        fields = value if isinstance(value, dict) else vars(value)
        for key in sorted(fields, key=repr):
            fields[key] = with_leaves(fields[key], leaves)
    return value


def plain_span(result: Any, device: torch.device) -> tuple[int, int] | None:
    """The address and the size of the usual result, one dense tensor. It costs a fifth of an `Outputs`."""
    with _WithoutOverrides():
        if type(result) is not Tensor or _dispatch_keys(result) not in _plain_keys(device):
            return None
        return (_Base.data_ptr(result), _get(result, "nbytes")) if _Base.is_contiguous(result) else None


@functools.cache
def _plain_keys(device: torch.device) -> list[Any]:
    return [_dispatch_keys(torch.empty(0, device=device))]


def _get(tensor: Tensor, name: str) -> Any:
    return getattr(_Base, name).__get__(tensor)


def _is_narrower(dtype: torch.dtype, than: torch.dtype) -> bool:
    of_one_kind = (dtype.is_floating_point, dtype.is_complex) == (than.is_floating_point, than.is_complex)
    return of_one_kind and dtype.itemsize < than.itemsize


class Outputs:
    """Lists and tuples count alike. Python's floats become tensors, so that they get a tolerance."""

    def __init__(self, result: Any, device: torch.device, dtypes: Sequence[str] = ()) -> None:
        """An output that is narrower than its entry in `dtypes` is widened to that."""
        self._device = device
        self._dtypes = dtypes
        self.leaves: list[Leaf] = []
        completed = result if type(result) is Completed else Completed(result, [])
        with _WithoutOverrides():
            self.structure = self._walk(completed.result, "output", 0)
            for extra in completed.extras:
                self._add_tensor(extra.tensor, extra.name, extra.role)
            for place in completed.left:
                part = self._walk(place.value, f"{place.name} after the call", 0, "input")
                self.structure += f" and sets {place.name} to {part}"

    def offsets(self, start: int) -> list[int]:
        """Where each tensor lies in the exchange, and last where they end."""
        return packed_offsets(start, [leaf.size for leaf in self.leaves])

    def _walk(self, value: Any, name: str, depth: int, role: protocol.TargetRole = "output") -> str:
        kind = type(value)
        if depth > _MAX_DEPTH:
            return "..."
        if issubclass(kind, Tensor):
            return self._add_tensor(value, name, role)
        if (items := _items(value)) is not None:
            parts = [(key, self._walk(item, f"{name}[{key}]", depth + 1, role)) for key, item in items]
            if issubclass(kind, tuple | list):
                return "(" + ", ".join(part for _, part in parts) + ")"
            return "{" + ", ".join(f"{key}: {part}" for key, part in parts) + "}"
        if kind in (float, complex) or issubclass(kind, numpy.ndarray | numpy.number):
            self._add_tensor(torch.from_numpy(numpy.array(value)), name, role)
            return "array" if issubclass(kind, numpy.ndarray) else "number"
        return repr(value) if kind in (int, bool, str, bytes, type(None), torch.dtype) else kind.__name__

    def _add_tensor(self, tensor: Tensor, name: str, role: protocol.TargetRole = "output") -> str:
        # Such a subclass computes its values when they are read, which is after the clock has stopped.
        if _dispatch_keys(tensor).has(torch._C.DispatchKey.Python) or _get(tensor, "is_meta"):
            return "tensor without memory of its own"
        label, place = "tensor", _get(tensor, "device").type
        if _get(tensor, "layout") != torch.strided:
            label, tensor = "sparse tensor", _Base.to_dense(tensor)
        if _Base.is_conj(tensor) or _Base.is_neg(tensor):
            tensor = _Base.resolve_neg(_Base.resolve_conj(tensor))
        if _get(tensor, "device") != self._device:
            tensor = _Base.to(tensor, self._device)
        dtype = _get(tensor, "dtype")
        if len(self.leaves) < len(self._dtypes):
            wanted = getattr(torch, self._dtypes[len(self.leaves)])
            if _is_narrower(dtype, wanted):
                tensor, dtype = _Base.to(tensor, wanted), wanted
        shape, strides = list(_Base.size(tensor)), list(_Base.stride(tensor))
        size = _Base.numel(tensor) * dtype.itemsize
        self.leaves.append(
            Leaf(name, tensor, _Base.data_ptr(tensor), shape, strides, dtype, place, size, role)
        )
        return label


def packed_offsets(start: int, sizes: list[int]) -> list[int]:
    offsets = [start]
    for size in sizes:
        offsets.append(aligned(offsets[-1] + size))
    return offsets


def layouts(tensors: list[Tensor]) -> str:
    """To tell whether a call has transposed or resized its inputs in place."""
    return repr([(tuple(_Base.size(tensor)), _Base.stride(tensor)) for tensor in tensors])
