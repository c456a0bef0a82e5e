"""Tensors over raw device memory, and the reverse."""

import ctypes
import gc
import weakref
from types import SimpleNamespace

import torch
from torch import Tensor

from winnow.worker import native
from winnow.worker.native import Message

GUARD_BYTES = 4096
_ALIGNMENT = 512  # What PyTorch's CUDA allocator gives.
_FLOAT_CODES = {torch.float64: "f8", torch.float32: "f4", torch.float16: "f2", torch.bfloat16: "b2"}

_FLOAT8_CODES = {torch.float8_e4m3fn: "e4", torch.float8_e5m2: "e5"}


def aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def is_real(dtype: torch.dtype) -> bool:
    """Whether it is compared with a tolerance. fp8 is not: one step of it exceeds any."""
    return dtype.to_real() in _FLOAT_CODES if dtype.is_complex else dtype in _FLOAT_CODES


def is_integer(dtype: torch.dtype) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex or dtype == torch.bool)


def native_array(address: int, dtype: torch.dtype) -> Message:
    if is_real(dtype):
        return {"data": address, "type": _FLOAT_CODES[dtype.to_real()]}
    if dtype in _FLOAT8_CODES:
        return {"data": address, "type": _FLOAT8_CODES[dtype]}
    is_byte = dtype.itemsize == 1 and dtype != torch.int8
    return {"data": address, "type": "u1" if is_byte else f"i{dtype.itemsize}"}


def array_of(tensor: Tensor) -> Message:
    return native_array(tensor.data_ptr(), tensor.dtype)


def scalar_count(tensor: Tensor) -> int:
    return tensor.numel() * (2 if tensor.is_complex() else 1)


class _Lease:
    """Every tensor over a mapping holds this."""


_closed: dict[int, weakref.ref[_Lease]] = {}  # By their addresses.


class Exchange:
    """The memory through which tensors pass between the reference worker and one other."""

    def __init__(self, size: int, device: torch.device) -> None:
        """Over the descriptor that came with the request."""
        self.address: int = native.operate("map_shared", [native.incoming.pop(), size])
        self.size = size
        self._device = device
        self._lease: _Lease | None = _Lease()

    def close(self) -> None:
        """A model may keep its last input, and read it later. Then the mapping stays until another is closed."""
        assert self._lease is not None
        _closed[self.address], self._lease = weakref.ref(self._lease), None
        if _closed[self.address]() is not None:
            gc.collect()
        for address in [address for address, lease in _closed.items() if lease() is None]:
            del _closed[address]
            native.operate("unmap_shared", address)

    def tensor(self, offset: int, count: int, dtype: torch.dtype) -> Tensor:
        """A flat tensor whose storage is that part alone."""
        size = count * dtype.itemsize
        if size == 0:
            return torch.empty(0, dtype=dtype, device=self._device)
        if self._device.type == "cpu":
            buffer = (ctypes.c_char * size).from_address(self.address + offset)
            vars(buffer)["lease"] = self._lease
            return torch.frombuffer(buffer, dtype=dtype)
        interface = {"shape": (size,), "typestr": "|u1", "data": (self.address + offset, False), "version": 2}
        array = SimpleNamespace(__cuda_array_interface__=interface, lease=self._lease)
        return torch.as_tensor(array, device=self._device).view(dtype)
