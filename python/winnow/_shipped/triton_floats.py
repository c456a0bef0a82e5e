"""Keeps a Triton kernel's float arguments in float32 under torch.compile.

Triton launches a Python float as float32, and so the kernel was verified. Inductor passes it as float64, which
spreads through the arithmetic: that is slow, and does not compile where it reaches a loop's variable or `tl.dot`.
"""

import ast
import copy
import functools
import sys
from collections.abc import Callable
from typing import Any

import torch


def _with_casts(source: str, names: tuple[str, ...]) -> str:
    (function,) = ast.parse(source).body
    assert isinstance(function, ast.FunctionDef)
    first, lines = function.body[0], source.split("\n")
    line = lines[first.lineno - 1]
    before, statement = line[: first.col_offset], line[first.col_offset :]
    separator = "\n" + before if before.isspace() else "; "
    # Not `.to`: while PyTorch looks for the kernel's writes, it makes the floats constants.
    casts = [f"{name} = triton.language.cast({name}, triton.language.float32)" for name in names]
    lines[first.lineno - 1] = before + separator.join([*casts, statement])
    return "\n".join(lines)


@functools.cache
def narrowing(kernel: Any, floats: tuple[str, ...]) -> Any:
    """A copy of the kernel that first casts these arguments."""
    narrow = copy.copy(kernel)
    if not hasattr(kernel, "params"):  # An autotuner or heuristics, around the kernel.
        narrow.fn = narrowing(kernel.fn, floats)
        return narrow
    names = tuple(
        parameter.name
        for parameter in kernel.params
        if parameter.name in floats and not parameter.is_constexpr and parameter.annotation != "fp64"
    )
    kernel.fn.__globals__.setdefault("triton", sys.modules["triton"])
    # `src` has a setter only in older releases, and this is what lies behind it in newer ones.
    vars(narrow).update(
        {"_src" if "_src" in vars(kernel) else "src": _with_casts(kernel.src, names)}, hash=None
    )
    return narrow


class Traced:
    """Like `torch.library.wrap_triton(kernel)`."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        def launch(*args: Any, **kwargs: Any) -> Any:
            given = dict(zip(self._kernel.arg_names, args, strict=False)) | kwargs
            floats = tuple(name for name, value in given.items() if isinstance(value, float | torch.SymFloat))
            kernel = narrowing(self._kernel, floats) if floats else self._kernel
            return torch.library.wrap_triton(kernel)[grid](*args, **kwargs)

        return launch
