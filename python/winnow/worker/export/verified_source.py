"""Writes a package's _verified.py: straight-line checks of each call, and what rebuilds its arguments.

Walking trees would cost several times as much in every eager call. Each check has a reason of its own.
"""

from collections.abc import Sequence
from typing import Any

from torch import nn

from winnow._held import Path
from winnow._relations import text_of
from winnow._shipped import trees
from winnow.worker.export.cases import Case
from winnow.worker.export.layer_index import LayerIndex
from winnow.worker.export.observations import children
from winnow.worker.export.settings import Setting
from winnow.worker.native import Message

_START = '''"""What a call must be like for the kernel to run. winnow wrote this from the calls that it verified.

A check gives the call's tensors, its free numbers and the places that it stores into. Or it gives how far it got,
and what differs.
"""

from math import inf, nan

import torch
from torch import Tensor, strided
from torch.nn import Parameter

from ._runtime.trees import blank, record

ABSENT = "(absent)"
INTEGERS = (int, torch.SymInt)
SIMPLE = (bool, int, float, str, tuple)


def is_foreign(value):
    """Tracers have subclasses of their own. Any other, such as a DTensor, means something else."""
    return type(value) not in (Tensor, Parameter) and type(value).__name__ not in ("FakeTensor", "FunctionalTensor")
'''


class _Function:
    def __init__(self, head: str) -> None:
        self._head = head
        self._lines: list[str | tuple[str, str]] = []

    def add(self, line: str) -> None:
        self._lines.append(line)

    def bind(self, expression: str, prefix: str = "v") -> str:
        name = f"{prefix}{len(self._lines)}"
        self.add(f"{name} = {expression}")
        return name

    def refuse(self, condition: str, reason: str) -> None:
        self._lines.append((condition, reason))

    def text(self, ranked: bool = False) -> str:
        body = [
            line
            if isinstance(line, str)
            else f"if {line[0]}:\n        return {f'{index / len(self._lines):.3f}, ' * ranked}{line[1]!r}"
            for index, line in enumerate(self._lines)
        ]
        return "\n    ".join([self._head, *body])


def _tuple(texts: Sequence[object]) -> str:
    return f"({', '.join(map(str, texts))}{',' * (len(texts) == 1)})"


def _not_plain(variable: str, usual: str = "Tensor") -> str:
    return f"(type({variable}) is not {usual} and is_foreign({variable})) or {variable}.layout is not strided"


def _elsewhere(variable: str, is_cuda: bool) -> str:
    """Comparing devices would make two objects."""
    return f"{variable}.get_device() != gpu" if is_cuda else f"not {variable}.is_cpu"


def _unlike(variable: str, value: Any) -> str:
    if value is None or isinstance(value, bool):
        return f"{variable} is not {value}"
    return f"not isinstance({variable}, SIMPLE) or {variable} != {value!r}"


def _attribute(owner: str, module: nn.Module, name: str) -> str:
    """nn.Module looks into its tables only after a failed search, which is slow."""
    usual = f"getattr({owner}, {name!r}, ABSENT)"
    table = next((table for table in ("_parameters", "_buffers") if name in vars(module)[table]), None)
    return f"table[{name!r}] if {name!r} in (table := {owner}.{table}) else {usual}" if table else usual


def _state_function(model: nn.Module, parts: list[Message], state: list[Message], is_cuda: bool) -> str:
    code = _Function("def state(m0, gpu):")
    tables: dict[int, str] = {}
    for index, part in enumerate(parts):
        module, owner, label = model.get_submodule(part["name"]), f"m{index}", part["name"] or "the module"
        if part["parent"] is not None:
            code.add(f"{owner} = {tables[part['parent']]}.get({part['name'].rpartition('.')[2]!r})")
            code.refuse(f"type({owner}).__name__ != {part['kind']!r}", f"{label} is not a {part['kind']}")
            hooks = f"{owner}._forward_hooks", f"{owner}._forward_pre_hooks"
            code.refuse(
                "len({}) + len({}) != {}".format(*hooks, part["hooks"])
                if part["hooks"]
                else " or ".join(hooks),
                f"{label} has a hook, which the kernel would not call",
            )
        if part["children"]:  # Any that a leaf has got since, its forward does not know.
            tables[index] = code.bind(f"{owner}._modules")
            code.refuse(f"len({tables[index]}) != {part['children']}", f"{label} has other submodules")
        for name, text in part["simple"].items():
            (value,) = trees.parse(text)
            mode = f"{label} was verified in {'train' if value else 'eval'} mode only"
            reason = mode if name == "training" else f"{name} of {label} is not {value!r}"
            code.refuse(_unlike(code.bind(_attribute(owner, module, name)), value), reason)
    for index, entry in enumerate(state):
        weight, name, module = f"w{index}", entry["name"], model.get_submodule(parts[entry["module"]]["name"])
        code.add(f"{weight} = {_attribute('m' + str(entry['module']), module, entry['attribute'])}")
        code.refuse(
            _not_plain(weight, "Parameter" if entry["attribute"] in module._parameters else "Tensor"),
            f"{name} is not a plain, dense tensor",
        )
        strides = (
            f"{weight}.stride() != {entry['strides']}"
            if entry["strides"]
            else f"not {weight}.is_contiguous()"
        )
        code.refuse(
            f"{weight}.dtype is not torch.{entry['dtype']} or {weight}.shape != {entry['shape']} or {strides}",
            f"{name} has another dtype, shape or layout than was verified",
        )
        if not entry["on_host"]:
            code.refuse(_elsewhere(weight, is_cuda), f"{name} is on another device than the arguments")
        if entry["same_as"] is not None:
            code.refuse(f"{weight} is not w{entry['same_as']}", f"{name} is not tied as it was")
    code.add(f"return [{', '.join(f'w{index}' for index in range(len(state)))}]")
    return code.text()


class _Check:
    def __init__(self, number: int, case: Case, model: nn.Module, index: LayerIndex | None) -> None:
        self._case, self._index, self._inputs = case, index, case.first.inputs
        self._free = [f"n{place}" for place in range(len(case.relations.free))]
        self._columns: dict[int, tuple[str, str]] = {}  # Each one's expression, and what it is called.
        self._owners: dict[Path, str] = {}
        self._tensors: set[int] = set()
        self._layer: str | None = None
        # Sizes come late, so that the check that gets furthest is that of the same kind of call.
        self._fixed_shapes: list[tuple[str, str]] = []
        names = [*case.first.arguments]
        self.code = _Function(f"def check_{number}(module, {', '.join(f'a{i}' for i in range(len(names)))}):")
        for (position, tree), name in zip(children(case.first.tree), names, strict=True):
            self._walk(tree, f"a{position}", (name,), name)
        if index is not None and self._layer is None:
            for part, name in index.settings:
                if any(name in seen.reads[id(model.get_submodule(part))] for seen in case.observations):
                    self.code.refuse(
                        _unlike(self._setting((part, name)), index.value), f"{name} is not {index.value}"
                    )
        self._check_numbers()
        self._check_memory()
        slots = [f"({self._owners[path[:-1]]}, {self._key(path)})" for path, _ in case.first.slots]
        lists = ([f"t{i}" for i in range(len(self._inputs))], self._free, slots)
        self.code.add(f"return {', '.join('[' + ', '.join(items) + ']' for items in lists)}")

    def _key(self, path: Path) -> str:
        return (
            self._layer if self._layer and self._index and path[:-1] in self._index.lists else repr(path[-1])
        )

    def _setting(self, setting: Setting) -> str:
        owner = "module"
        for child in filter(None, setting[0].split(".")):
            owner = self.code.bind(f"{owner}._modules.get({child!r})")
            self.code.refuse(f"{owner} is None", f"the module has no {setting[0]}")
        return self.code.bind(f"getattr({owner}, {setting[1]!r}, ABSENT)")

    def _walk(self, tree: trees.Tree, variable: str, path: Path, name: str) -> None:
        kind, code = tree[0], self.code
        self._owners[path] = variable
        if kind == "tensor":
            self._tensor(tree[1], variable, name)
        elif kind == "number":
            code.refuse(f"not isinstance({variable}, INTEGERS)", f"{name} is not an integer")
            self._columns[tree[1]] = (variable, name)
        elif kind == "list" and self._index and path in self._index.lists and self._is_layered(tree, path):
            self._own_entry(self._index, tree, variable, path, name)
        elif kind in ("tuple", "list", "dict", "record", "object"):
            self._container(tree, variable, path, name)
        elif kind != "skipped":
            value = (*tree, None)[1]
            unlike = {
                "dtype": f"{variable} is not torch.{value}",
                "device": f"not isinstance({variable}, torch.device) or {variable}.type != {value!r}",
                "class": f"not isinstance({variable}, type) or {variable}.__name__ != {value!r}",
            }
            code.refuse(unlike.get(kind, _unlike(variable, value)), f"{name} is not {value!r}")

    def _container(self, tree: trees.Tree, variable: str, path: Path, name: str) -> None:
        kind, parts, code = tree[0], children(tree), self.code
        if kind in ("record", "object"):
            code.refuse(f"type({variable}).__name__ != {tree[1]!r}", f"{name} is not a {tree[1]}")
        elif kind == "dict":
            keys = [key for key, _ in parts]
            code.refuse(
                f"not isinstance({variable}, dict) or [*{variable}] != {keys}",
                f"{name} is not a dict of {keys}",
            )
        elif not parts or any(part != ("skipped",) for _, part in parts) or self._is_added_to(path):
            unlike = f"not isinstance({variable}, {kind}) or len({variable}) != {len(parts)}"
            code.refuse(unlike, f"{name} is not a {kind} of {len(parts)}")
        for key, part in parts:
            if part == ("skipped",):
                continue
            if kind in ("record", "object"):
                self._walk(
                    part, code.bind(f"getattr({variable}, {key!r}, ABSENT)"), (*path, key), f"{name}.{key}"
                )
            else:
                self._walk(part, code.bind(f"{variable}[{key!r}]"), (*path, key), f"{name}[{key!r}]")

    def _is_added_to(self, path: Path) -> bool:
        return any(slot[:-1] == path for slot, _ in self._case.first.slots)

    def _is_layered(self, tree: trees.Tree, path: Path) -> bool:
        used = {at for at, part in children(tree) if part != ("skipped",)}
        used |= {slot[-1] for slot, _ in self._case.first.slots if slot[:-1] == path}
        return self._index is not None and used == {self._index.value}

    def _own_entry(self, index: LayerIndex, tree: trees.Tree, variable: str, path: Path, name: str) -> None:
        label = index.settings[0][1]
        if self._layer is None:
            self._layer, *others = map(self._setting, index.settings)
            unlike = [
                f"not isinstance({self._layer}, int) or {self._layer} < 0",
                *(f"{o} != {self._layer}" for o in others),
            ]
            self.code.refuse(" or ".join(unlike), f"{label} is not one index")
        entry = dict(children(tree)).get(index.value)
        unlike = [
            f"not isinstance({variable}, list)",
            f"len({variable}) {'<=' if entry else '!='} {self._layer}",
        ]
        self.code.refuse(" or ".join(unlike), f"{name} does not {'reach' if entry else 'end before'} {label}")
        if entry and entry != ("skipped",):
            self._walk(
                entry, self.code.bind(f"{variable}[{self._layer}]"), (*path, index.value), f"{name}[{label}]"
            )

    def _tensor(self, index: int, variable: str, name: str) -> None:
        tensor, entry, code = f"t{index}", self._inputs[index], self.code
        if index in self._tensors:
            code.refuse(f"{variable} is not {tensor}", f"{name} is not the very {entry['name']}")
            return
        self._tensors.add(index)
        code.add(f"{tensor} = {variable}")
        code.refuse(
            f"{_not_plain(tensor)} or {tensor}.is_nested",
            f"{name} is not a plain, dense tensor",
        )
        code.refuse(f"{tensor}.dtype is not torch.{entry['dtype']}", f"{name} is not {entry['dtype']}")
        shape = [self._case.relations.formulas[column] for column in entry["shape"]]
        if all(isinstance(size, int) for size in shape):
            self._fixed_shapes.append(
                (f"{tensor}.shape != {_tuple(shape)}", f"{name} is not of shape {shape}")
            )
        else:
            code.add(f"s{index} = {tensor}.shape")
            code.refuse(f"len(s{index}) != {len(shape)}", f"{name} does not have {len(shape)} dimensions")
            for axis, column in enumerate(entry["shape"]):
                self._columns[column] = (f"s{index}[{axis}]", f"{name}.shape[{axis}]")

    def _check_numbers(self) -> None:
        for condition, reason in self._fixed_shapes:
            self.code.refuse(condition, reason)
        relations = self._case.relations
        labels = [self._columns[one.column][1] for one in relations.free]
        for one, variable, label in zip(relations.free, self._free, labels, strict=True):
            self.code.add(f"{variable} = {self._columns[one.column][0]}")
            self.code.refuse(
                f"{variable} < {one.low} or {variable} > {one.high}",
                f"{label} is not within {one.low}..{one.high}",
            )
            if one.step > 1:
                self.code.refuse(
                    f"({variable} - {one.low}) % {one.step} != 0",
                    f"{label} is not {one.low} plus a multiple of {one.step}",
                )
            for other, gap in one.limits:
                self.code.refuse(
                    f"{variable} > n{other} - {gap}",
                    f"{label} {'is not below' if gap else 'exceeds'} {labels[other]}",
                )
        for column, (expression, label) in self._columns.items():
            if all(column != one.column for one in relations.free):
                formula = relations.formulas[column]
                self.code.refuse(
                    f"{expression} != {text_of(formula, self._free)}",
                    f"{label} is not {text_of(formula, labels)}",
                )

    def _check_memory(self) -> None:
        code = self.code
        is_cuda = self._case.first.tensors[0].is_cuda
        if is_cuda:
            code.add("gpu = t0.get_device()")
        for index, entry in enumerate(self._case.inputs()):
            tensor, name = f"t{index}", entry["name"]
            if entry["strides"] is None:
                code.refuse(f"not {tensor}.is_contiguous()", f"{name} is not contiguous")
            else:
                strides = _tuple([text_of(stride, self._free) for stride in entry["strides"]])
                code.refuse(f"{tensor}.stride() != {strides}", f"{name} has other strides")
            if index > 0:
                code.refuse(
                    _elsewhere(tensor, is_cuda),
                    f"{name} is on another device than {self._inputs[0]['name']}",
                )
            changed = {at for seen in self._case.observations for at in seen.changed}
            for other, known in enumerate(self._inputs[:index]):
                if changed & {index, other} and known["dtype"] == entry["dtype"]:
                    code.refuse(
                        f"{tensor} is t{other}", f"{name} is {known['name']} as well, and one is changed"
                    )


class _Builder:
    """The kernel gets new objects, just like those that it was judged on."""

    def __init__(self, number: int, case: Case) -> None:
        self._free = [f"numbers[{place}]" for place in range(len(case.relations.free))]
        self._owners: dict[Path, str] = {}
        self.code = _Function(f"def build_{number}(tensors, numbers, classes):")
        pairs = zip(children(case.tree()), case.first.arguments, strict=True)
        arguments = [self._expression(tree, (name,)) for (_, tree), name in pairs]
        slots = [f"({self._owners[path[:-1]]}, {path[-1]!r})" for path, _ in case.first.slots]
        self.code.add(f"return {_tuple(arguments)}, [{', '.join(slots)}]")

    def _expression(self, tree: trees.Tree, path: Path) -> str:
        kind, value = tree[0], (*tree, None)[1]
        if kind not in ("tuple", "list", "dict", "record", "object"):
            return {
                "tensor": f"tensors[{value}]",
                "number": text_of(value, self._free) if kind == "number" else "",
                "dtype": f"torch.{value}",
                "device": "tensors[0].device" if value == "cuda" else f"torch.device({value!r})",
                "class": f"classes[{value!r}]",
                "skipped": "...",
            }.get(kind, repr(value))
        parts = {key: self._expression(part, (*path, key)) for key, part in children(tree)}
        table = "{" + ", ".join(f"{key!r}: {text}" for key, text in parts.items()) + "}"
        made = {
            "tuple": _tuple([*parts.values()]),
            "list": f"[{', '.join(parts.values())}]",
            "dict": table,
            "record": f"record(classes[{value!r}], {table})",
            "object": f"blank(classes[{value!r}], {table})",
        }
        self._owners[path] = self.code.bind(made[kind])
        return self._owners[path]


def verified_source(
    model: nn.Module,
    parts: list[Message],
    state: list[Message],
    cases: Sequence[Case],
    index: LayerIndex | None,
) -> str:
    functions = [_state_function(model, parts, state, cases[0].first.tensors[0].is_cuda)]
    for number, case in enumerate(cases):
        functions += [
            _Check(number, case, model, index).code.text(ranked=True),
            _Builder(number, case).code.text(),
        ]
    tables = (
        f"{table} = [{', '.join(f'{name}_{number}' for number in range(len(cases)))}]"
        for table, name in (("CHECKS", "check"), ("BUILDERS", "build"))
    )
    return "\n\n\n".join([_START.rstrip(), *functions, "\n".join(tables)]) + "\n"
