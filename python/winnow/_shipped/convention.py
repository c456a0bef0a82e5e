"""From a call in the module's own terms, keywords and defaults included, to the kernel's positional arguments."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from . import trees
from .contract import Contract


class Convention:
    """With `as_problem`, a call may also be as the problem's Model takes it: every argument by position."""

    def __init__(self, forward: Callable[..., Any], contract: Contract, as_problem: bool) -> None:
        parameters = list(inspect.signature(forward).parameters.values())[1:]
        positional = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        count = len(contract.cases[0].tree) - 1
        numbered = [*positional, *(f"argument {index}" for index in range(len(positional), count))]
        self._names: list[str] = contract.captured["arguments"] if contract.captured else numbered[:count]
        unnamed = self._names[: contract.captured["positional"]] if contract.captured else self._names
        self._order = [*positional, *unnamed[len(positional) :]]
        self._is_direct = as_problem or self._order[:count] == self._names
        self._defaults = {p.name: p.default for p in parameters if p.default is not p.empty}

    def is_positional(self, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
        """Whether `args` are the kernel's arguments as they stand."""
        return self._is_direct and not kwargs and len(args) == len(self._names)

    def arguments(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, ...] | None:
        """None if the call has an argument that the verified ones lacked, or lacks one that they had."""
        if self.is_positional(args, kwargs):
            return tuple(args)
        given = {self._order[index]: value for index, value in enumerate(args[: len(self._order)])}
        given.update(kwargs)
        if len(given) != len(args) + len(kwargs):
            return None
        for name, value in given.items():
            if name in self._names:
                continue
            tree = trees.split(value, [])
            if name not in self._defaults or tree[0] in ("tensor", "other"):
                return None
            if tree != trees.split(self._defaults[name], []):
                return None
        if any(name not in given and name not in self._defaults for name in self._names):
            return None
        return tuple(given[name] if name in given else self._defaults[name] for name in self._names)
