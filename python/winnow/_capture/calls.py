"""One recorded call of a module: its arguments as source text, and their tensors."""

import dataclasses
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from winnow._capture.namespace import Namespace, Unsavable, is_name, is_plain_object
from winnow._capture.tensors import describe, is_data, pack, require_plain
from winnow.errors import UsageError

_Parameter = inspect.Parameter
_POSITIONAL = (_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD)


@dataclass
class Call:
    arguments: dict[str, str]  # By name, in terms of the variables.
    positional: int  # How many of them were passed without a name.
    variables: dict[str, str]  # One for each tensor, in terms of `saved`.
    descriptions: dict[str, str]  # Of each variable.
    data: list[str]  # The variables that noise may change,
    discrete: list[str]  # and the indices and masks.
    needs_names: bool  # The arguments name a class or a function.
    saved: dict[str, Tensor] = field(default_factory=dict)

    def shape(self) -> object:
        return self.arguments, self.variables, self.descriptions


def positional_names(forward: Callable[..., Any], count: int) -> list[str]:
    """The parameters that take a position, and then as many names for *args as `count` arguments need."""
    parameters = inspect.signature(forward).parameters.values()
    names = [parameter.name for parameter in parameters if parameter.kind in _POSITIONAL]
    rest = next((p.name for p in parameters if p.kind == _Parameter.VAR_POSITIONAL), "args")
    return names + [f"{rest}_{index}" for index in range(count - len(names))]


def variable_name(text: str, taken: Callable[[str], bool]) -> str:
    name = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")
    name = name if is_name(name) else f"tensor_{name}"
    while taken(name) or name in ("self", "saved", "varied", "torch", "nn", "super"):
        name += "_"
    return name


def record_call(
    forward: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], names: Namespace
) -> Call:
    """Raises Unsavable."""
    tensors: dict[str, Tensor] = {}
    needs_names = False

    def special(value: Any, place: str) -> str | None:
        nonlocal needs_names
        if isinstance(value, Tensor):
            require_plain(value, place)
            known = next((name for name, tensor in tensors.items() if tensor is value), None)
            name = known or variable_name(place, tensors.__contains__)
            tensors[name] = value
            return name
        if is_plain_object(value) and not isinstance(value, type) and not dataclasses.is_dataclass(value):
            raise Unsavable(place, f"is a {type(value).__name__}")
        needs_names |= type(value).__module__ not in ("builtins", "torch") or callable(value)
        return None

    given = dict(zip(positional_names(forward, len(args)), args, strict=False)) | kwargs
    arguments = {name: names.expression(value, name, special) for name, value in given.items()}
    packed = pack(tensors)
    data = [name for name, tensor in tensors.items() if tensor.numel() > 3 and is_data(tensor)]
    return Call(
        arguments,
        len(args),
        dict(zip(tensors, packed.expressions, strict=True)),
        {name: describe(tensor) for name, tensor in tensors.items()},
        data,
        [name for name, tensor in tensors.items() if tensor.numel() > 1 and name not in data],
        needs_names,
        packed.saved,
    )


@dataclass
class Convention:
    """How the problem's forward, which takes positional arguments alone, calls the module's."""

    names: list[str]
    positional: int
    defaults: dict[str, str]  # For the calls that leave an argument out.


def convention_of(forward: Callable[..., Any], calls: list[Call], names: Namespace) -> Convention:
    """Arguments keep the positions that the module gives them, so one call serves both."""
    positional = max(call.positional for call in calls)
    given = dict.fromkeys(name for call in calls for name in call.arguments)
    in_order = positional_names(forward, positional)
    count = max((index + 1 for index, name in enumerate(in_order) if name in given), default=0)
    listed = [*in_order[:count], *(name for name in given if name not in in_order)]

    parameters = inspect.signature(forward).parameters
    defaults = {}
    for name in listed:
        if all(name in call.arguments for call in calls):
            continue
        default = parameters[name].default if name in parameters else _Parameter.empty
        if default is _Parameter.empty:
            raise UsageError(
                f"only some calls pass the argument {name}, and it has no default: capture them into different folders"
            )
        defaults[name] = names.expression(default, f"the default of {name}")
    return Convention(listed, positional, defaults)
