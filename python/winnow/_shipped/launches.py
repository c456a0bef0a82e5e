"""A kernel's launches, in a form that torch.compile can put into its graph.

Triton's it knows. A function of an extension becomes an operator, by what the export saw of its calls.
"""

import ast
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from . import trees, triton_floats
from .guards import Guards

LAUNCHER = "__launcher__"  # A global of the kernel's module.

Function = Callable[..., Any]
Handler = Callable[[str, Function, tuple[Any, ...]], Any]  # It gets an extension's function, with its name.


class Untraceable(RuntimeError):
    pass


class RedirectLaunches(ast.NodeTransformer):
    """Turns `kernel[grid](...)` into `__launcher__(kernel)[grid](...)`. Triton reads its source from the file."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Subscript):
            redirected = ast.Call(ast.Name(LAUNCHER, ast.Load()), [node.func.value], [])
            node.func.value = ast.fix_missing_locations(ast.copy_location(redirected, node.func.value))
        return node


def memory_of(tensor: Tensor) -> int:
    """It tells views of one tensor from others, also while they are traced."""
    return int(tensor.untyped_storage()._cdata)


def _is_integer(value: Any) -> bool:
    return isinstance(value, int | torch.SymInt) and not isinstance(value, bool)


def _parameter(value: Any, alias: str, read_only: set[int]) -> str:
    """Its type in a schema. Nothing shows that a function only reads a tensor, but that the judge saw it intact."""
    if isinstance(value, Tensor):
        return "Tensor" if memory_of(value) in read_only else f"Tensor({alias}!)"
    if _is_integer(value):
        return "SymInt"
    if isinstance(value, list | tuple) and all(map(_is_integer, value)):
        return "SymInt[]"
    if value is None or isinstance(value, bool | float | torch.SymFloat | str):
        return {type(None): "Tensor?", bool: "bool", str: "str"}.get(type(value), "float")
    raise Untraceable(f"an extension is given a {type(value).__name__}")


def parameters_of(args: Sequence[Any], read_only: set[int]) -> list[str]:
    return [_parameter(value, f"a{index}", read_only) for index, value in enumerate(args)]


def variant_of(name: str, args: Sequence[Any], read_only: set[int]) -> str:
    """All that may decide the form of a function's results, but for numbers."""
    details = [
        (value.dtype, value.dim())
        if isinstance(value, Tensor)
        else len(value)
        if isinstance(value, list | tuple)
        else value
        for value in args
        if isinstance(value, Tensor | list | tuple | bool | str)
    ]
    return f"{name}({', '.join(parameters_of(args, read_only))}) {details}"


def numbers_in(args: Sequence[Any]) -> list[int]:
    parts = (
        value.shape if isinstance(value, Tensor) else value if isinstance(value, list | tuple) else [value]
        for value in args
    )
    return [number for part in parts for number in part if _is_integer(number)]


class _FunctionOperator:
    def __init__(
        self,
        library: torch.library.Library,
        name: str,
        entry: Mapping[str, Any],
        function: Function,
        alignment: int,
    ) -> None:
        self._entry = entry
        self._function = function
        self._alignment = alignment
        self._new = [result for result in entry["results"] if not isinstance(result, int)]
        parameters = ", ".join(f"{kind} a{index}" for index, kind in enumerate(entry["parameters"]))
        tag = getattr(torch.Tag, "needs_exact_strides", torch.Tag.needs_fixed_stride_order)
        library.define(f"{name}({parameters}) -> ({', '.join(['Tensor'] * len(self._new))})", tags=[tag])
        is_as_needed = (
            self._new == entry["results"] and entry["form"] == _form_for(len(self._new)) and not alignment
        )
        library.impl(name, function if is_as_needed else self._adapted, "CompositeExplicitAutograd")
        torch.library.register_fake(f"{library.ns}::{name}", self._fake, lib=library)
        self._operator = getattr(getattr(torch.ops, library.ns), name).default

    def __call__(self, args: Sequence[Any]) -> Any:
        new = iter(as_list(self._operator(*args)))
        results = [
            args[result] if isinstance(result, int) else next(new) for result in self._entry["results"]
        ]
        return results if self._entry["form"] == "sequence" else _as_returned(results)

    def _fake(self, *args: Any) -> Any:
        device, numbers = next(value.device for value in args if isinstance(value, Tensor)), numbers_in(args)
        return _as_returned(
            [trees.empty(trees.layout_from_json(entry, numbers), device) for entry in self._new]
        )

    def _adapted(self, *args: Any) -> Any:
        """An operator may not return its argument. And nothing else aligns a graph's inputs on the CPU."""
        given = [*args]
        for index in self._entry["aligned"] if self._alignment else []:
            if args[index].data_ptr() % self._alignment:
                given[index] = trees.laid_out(args[index], trees.layout_of(args[index]))
        results = zip(as_list(self._function(*given)), self._entry["results"], strict=True)
        for original, copied, kind in zip(args, given, self._entry["parameters"], strict=True):
            if copied is not original and "!" in kind:
                original.copy_(copied)
        return _as_returned([result for result, entry in results if not isinstance(entry, int)])


def _form_for(count: int) -> str:
    return "sequence" if count > 1 else "single"


def as_list(result: Any) -> list[Any]:
    return [] if result is None else [*result] if isinstance(result, list | tuple) else [result]


def _as_returned(results: list[Any]) -> Any:
    return tuple(results) if len(results) > 1 else results[0] if results else None


class Launches:
    def __init__(self, name: str, guards: Guards) -> None:
        self.handler: Handler | None = None  # In place of the extensions' functions, while it is set.
        self.read_only: set[int] = set()  # The memory of the inputs and weights that this call leaves alone.
        self.is_tracing = False
        self._name = name
        self._alignment = guards.alignment if guards.needs_alignment else 0
        self._operators: dict[str, _FunctionOperator] = {}

    @functools.cached_property
    def _library(self) -> torch.library.Library:
        return torch.library.Library(self._name, "FRAGMENT")

    def launcher(self, kernel: Any) -> Any:
        is_triton = self.is_tracing and type(kernel).__module__.startswith("triton.")
        return triton_floats.Traced(kernel) if is_triton else kernel

    def redirected(self, key: str, extension: ModuleType) -> ModuleType:
        module = ModuleType(extension.__name__)
        for name, value in vars(extension).items():
            is_function = callable(value) and not inspect.isclass(value)
            vars(module)[name] = self._redirected(f"{key}.{name}", value) if is_function else value
        return module

    def _redirected(self, name: str, function: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            if self.handler is None:
                return function(*args, **kwargs)
            if kwargs:
                raise Untraceable("an extension is given keyword arguments")
            return self.handler(name, function, args)

        return call

    def as_operator(
        self, known: Mapping[str, Any], name: str, function: Function, args: Sequence[Any]
    ) -> Any:
        variant = variant_of(name, args, self.read_only)
        if variant not in known:
            raise Untraceable(f"the export saw no such call of {name.partition('.')[2]}")
        if variant not in self._operators:
            label = f"launch_{[*known].index(variant)}_{name.partition('.')[2]}"
            self._operators[variant] = _FunctionOperator(
                self._library, label, known[variant], function, self._alignment
            )
        return self._operators[variant](args)
