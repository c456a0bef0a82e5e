"""The candidate's native code, known by how it was loaded and never by its name, and a way to watch it run."""

import contextlib
import functools
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, ModuleType
from typing import Any, Literal, NamedTuple

import torch
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack
from torch.utils._pytree import tree_leaves

from winnow import _ops
from winnow.worker.dispatch import Operator, hidden_from_dynamo, operator_name, plain_tensors, watching

# Before any code of a problem's or a candidate's has run. A later operator is not PyTorch's, in any namespace.
_PYTORCH_OPERATORS = frozenset(torch._C._dispatch_get_all_op_names())
_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_KERNELS_FOR_CPU = ("CPU:", "Composite", "Autograd[", "AutogradCPU:")


class Step(NamedTuple):
    """A call that is about to run. What one that is not PyTorch's calls in turn is a step as well."""

    kind: Literal["pytorch", "native", "other"]  # The last is an operator written in Python, as a rule.
    name: str
    operator: Operator | None
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    run: Callable[[], Any]


class _Function:
    """A native function that can be watched wherever it is kept, with its arguments and its result.

    `__call__` is a slot that holds the function, so that no Python runs in a call that is not watched.
    """

    __slots__ = ("__call__", "__dict__", "__weakref__")
    __name__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__call__ = function
        functools.update_wrapper(self, function)

    def __deepcopy__(self, memo: object) -> "_Function":
        return self


class _Loaded:
    def __init__(self) -> None:
        self.libraries: set[str] = set()
        self.functions: weakref.WeakSet[_Function] = weakref.WeakSet()
        self.operators: set[str] = set()
        self.watchers: list[Callable[[_Function], None]] = []  # A model may load an extension in every call.


_loaded = _Loaded()


def is_loaded() -> bool:
    return bool(_loaded.libraries) or "winnow.ops" in sys.modules


@contextlib.contextmanager
def loading(path: str, registers_operators: bool) -> Iterator[None]:
    """Around the loading of a built library. The kernels that appear in the dispatcher meanwhile are its own."""
    registers_operators &= path not in _loaded.libraries  # Listing them all is slow.
    _loaded.libraries.add(path)
    before = _kernels() if registers_operators else set()
    yield
    if registers_operators:
        _loaded.operators |= {name for name, _ in _kernels() - before}


def _kernels() -> set[tuple[str, str]]:
    return {
        (name, line)
        for name in torch._C._dispatch_get_all_op_names()
        for line in torch._C._dispatch_dump(name).splitlines()
        if line.startswith(_KERNELS_FOR_CPU)
    }


def adopt(module: ModuleType) -> None:
    """Makes a native module's functions watchable, with those of the submodules and classes that it defines."""
    scopes: list[Any] = [module]
    for scope in scopes:
        for name, value in list(vars(scope).items()):
            function = getattr(value, "__func__", value)
            if isinstance(function, BuiltinFunctionType):
                watchable = _Function(function)
                _loaded.functions.add(watchable)
                for watch in _loaded.watchers:
                    watch(watchable)
                setattr(scope, name, watchable if value is function else type(value)(watchable))
            elif _is_part_of_extension(value) and value not in scopes:
                scopes.append(value)


def _is_part_of_extension(value: object) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__.startswith("built_")
    return isinstance(value, type) and value.__module__.startswith("built_")


def adopt_winnow_operators() -> None:
    adopt(_ops)


class Watch:
    """Hands `handler` every operator, and every call of native code, that this thread makes in `running`."""

    def __init__(self, handler: Callable[[Step], Any]) -> None:
        self._handler = handler
        self._mode = watching(self._on_operator)
        self._thread = threading.get_ident()
        registered = (key.split("/") for key in torch.library._impls)
        self._in_python = {f"{key[0]}::{key[1]}" for key in registered if key[-1] == "CPU"}
        self._native = _loaded.operators - self._in_python

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        on_function = hidden_from_dynamo(self._on_function)
        with contextlib.ExitStack() as undo:

            def divert(holder: object, attribute: str, name: str) -> None:
                function = getattr(holder, attribute)
                undo.callback(setattr, holder, attribute, function)
                setattr(holder, attribute, functools.partial(on_function, name, function))

            def watch(function: _Function) -> None:
                divert(function, "__call__", function.__name__)

            for function in _loaded.functions:
                watch(function)
            _loaded.watchers.append(watch)
            undo.callback(_loaded.watchers.remove, watch)
            # A kernel for all devices, or for autograd, runs before a mode could see its operator.
            for name in self._native - _PYTORCH_OPERATORS:
                for entry in _python_entries(name):
                    divert(entry, "_op", name)
            with self._mode:
                yield

    def _on_function(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        run = functools.partial(function, *args, **kwargs)
        # With operators hidden from the mode, their work would pass for the function's.
        hidden = torch._C._dispatch_tls_is_dispatch_key_excluded(torch._C.DispatchKey.Python)
        if hidden or threading.get_ident() != self._thread:
            return run()
        return self._handler(Step("native", name, None, args, kwargs, functools.partial(self._watched, run)))

    def _on_operator(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name, overload = operator_name(operator), operator.name()
        is_native = overload in self._native
        is_pytorchs = overload in _PYTORCH_OPERATORS and overload not in self._in_python and not is_native
        if is_pytorchs or not _has_cpu_kernel(operator, (args, kwargs)):
            run = functools.partial(operator, *args, **kwargs)
            return self._handler(Step("pytorch", name, operator, args, kwargs, run))
        run = functools.partial(self._watched, functools.partial(operator.redispatch, _CPU, *args, **kwargs))
        return self._handler(Step("native" if is_native else "other", name, operator, args, kwargs, run))

    def _watched(self, run: Callable[[], Any]) -> Any:
        """PyTorch takes a mode off while its handler runs."""
        if self._mode in _get_current_dispatch_mode_stack():
            return run()
        with self._mode:
            return run()


def _python_entries(overload: str) -> list[Any]:
    """torch.ops.space.name, and torch.ops.space.name.variant."""
    space, _, rest = overload.partition("::")
    name, _, variant = rest.partition(".")
    packet = getattr(getattr(torch.ops, space), name, None)  # A kernel may have no schema yet.
    return [] if packet is None else [packet, getattr(packet, variant or "default")]


def _has_cpu_kernel(operator: Operator, arguments: Any) -> bool:
    """Whether the dispatcher would go on to a kernel for the CPU, were it not for the mode."""
    tensors = [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, torch.Tensor)]
    return (
        isinstance(operator, torch._ops.OpOverload)
        and len(tensors) == len(plain_tensors(tensors))
        and torch._C._dispatch_has_kernel(operator.name())
        and torch._C._dispatch_has_computed_kernel_for_dispatch_key(operator.name(), "CPU")
    )
