"""What the modes that watch PyTorch's operators have in common."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

Operator = Any
Handler = Callable[[Operator, tuple[Any, ...], dict[str, Any]], Any]

UNINITIALISED = {
    f"aten::{name}"
    for name in ("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")
}


class _Watch(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, handler: Handler) -> None:
        super().__init__()
        self._handler = handler

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping it means importing it, which takes seconds.

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # Or else torch.compile would run eagerly in the watched calls alone.

    def __torch_dispatch__(
        self, func: Operator, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return self._handler(func, args, kwargs or {})


def watching(handler: Handler) -> TorchDispatchMode:
    """A context in which `handler` runs every operator."""

    class Hidden(_Watch):
        __torch_dispatch__ = hidden_from_dynamo(_Watch.__torch_dispatch__)

    return Hidden(handler)


def hidden_from_dynamo(function: Callable[..., Any]) -> Callable[..., Any]:
    """Or else torch.compile would compile the watcher with the model."""
    return torch._dynamo.disable(function) if "torch._dynamo" in sys.modules else function


def operator_name(operator: Operator) -> str:
    """Such as "aten::empty_like"."""
    return str(operator._schema.name if hasattr(operator, "_schema") else operator.name())


def plain_tensors(value: Any) -> list[Tensor]:
    return [
        leaf
        for leaf in tree_leaves(value)
        if type(leaf) in (Tensor, torch.nn.Parameter) and _has_memory(leaf)
    ]


def _has_memory(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided and not (tensor.is_meta or tensor.is_nested or tensor.is_quantized)


def fresh_tensors(result: Any, arguments: Any) -> list[Tensor]:
    """Those in an operator's result that it allocated."""
    known = {tensor.untyped_storage().data_ptr() for tensor in plain_tensors(arguments)} | {0}
    return [tensor for tensor in plain_tensors(result) if tensor.untyped_storage().data_ptr() not in known]
