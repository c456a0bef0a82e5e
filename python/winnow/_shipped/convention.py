"""From a call in the module's own terms, keywords and defaults included, to the kernel's positional arguments."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from . import trees
from .contract import Contract


class Convention:
    def __init__(self, forward: Callable[..., Any], contract: Contract) -> None:
        parameters = list(inspect.signature(forward).parameters.values())[1:]
        positional = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        count = len(contract.cases[0].tree) - 1
        numbered = [*positional, *(f"argument {index}" for index in range(len(positional), count))]
        self._names: list[str] = contract.captured["arguments"] if contract.captured else numbered[:count]
        self._order = [*positional, *(name for name in self._names if name not in positional)]
        self._is_direct = self._order[:count] == self._names
        self._defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        takes_any = any(p.kind == p.VAR_POSITIONAL for p in parameters)
        self.most_positional = len(self._order) if takes_any else len(positional)

    def arguments(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, ...] | None:
        """None if the call has an argument that the verified ones lacked, or lacks one that they had."""
        if self._is_direct and not kwargs and len(args) == len(self._names):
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
