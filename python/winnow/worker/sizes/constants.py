"""Reads and rewrites a problem's module-level constants in its text. It runs none of the problem."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from winnow.worker import protocol
from winnow.worker.operation import Handlers

Assignment = ast.Assign | ast.AnnAssign | ast.AugAssign
_ARITHMETIC = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.Tuple, ast.List, ast.operator, ast.unaryop, ast.Load)
_OTHER_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.expr)
_UNKNOWN = object()


class BadSetting(Exception):
    pass


@dataclass
class Binding:
    name: str
    statement: Assignment
    value: ast.expr | None  # None where no expression is this name's alone, as in `a, b = shape`.


def _is_main_block(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def _assignments(node: ast.AST) -> Iterator[Assignment]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Assignment):
            yield child
        elif not isinstance(child, _OTHER_SCOPES) and not _is_main_block(child):
            yield from _assignments(child)


def _items(node: ast.expr | None) -> list[ast.expr] | None:
    """Those of a tuple or list that is written out."""
    if isinstance(node, ast.Tuple | ast.List) and not any(
        isinstance(item, ast.Starred) for item in node.elts
    ):
        return node.elts
    return None


def _bind(target: ast.expr, value: ast.expr | None, statement: Assignment) -> Iterator[Binding]:
    if isinstance(target, ast.Name):
        yield Binding(target.id, statement, value)
    elif isinstance(target, ast.Starred):
        yield from _bind(target.value, None, statement)
    elif isinstance(target, ast.Tuple | ast.List):
        values = _items(value) if _items(target) else None
        for index, item in enumerate(target.elts):
            yield from _bind(
                item, values[index] if values and len(values) == len(target.elts) else None, statement
            )


def _value_of(node: ast.expr | None) -> Any:
    """Of literals and arithmetic on them. Anything else is _UNKNOWN."""
    if node is None or not all(isinstance(part, _ARITHMETIC) for part in ast.walk(node)):
        return _UNKNOWN
    try:
        return eval(compile(ast.Expression(node), "<constant>", "eval"), {"__builtins__": {}})
    except (ArithmeticError, TypeError, ValueError):
        return _UNKNOWN


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)


def _literal(name: str, text: str) -> str:
    """Written anew from its syntax tree, so that no comment or line break in it reaches the problem."""
    try:
        node = ast.parse(text.strip(), mode="eval").body
        ast.literal_eval(node)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise BadSetting(
            f"the value of {name} must be a literal, such as 512, 0.5, (8, 64), True or 'text'; not {text!r}"
        ) from None
    return ast.unparse(node)


class Constants:
    def __init__(self, text: str) -> None:
        self._bytes = text.encode()  # Columns count bytes.
        self._line_starts = [0, *(match.end() for match in re.finditer(b"\n", self._bytes))]
        self.bindings: dict[str, list[Binding]] = {}
        for statement in _assignments(_parse(text)):
            if statement.value is None:
                continue
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            value = None if isinstance(statement, ast.AugAssign) else statement.value
            for target in targets:
                for binding in _bind(target, value, statement):
                    self.bindings.setdefault(binding.name, []).append(binding)

    def _span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        return (
            self._line_starts[node.lineno - 1] + node.col_offset,
            self._line_starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0),
        )

    def shown(self, name: str) -> str:
        last = self.bindings[name][-1]
        return ast.unparse(last.value or last.statement)

    def whole_numbers(self) -> list[protocol.WholeNumber]:
        """Each that does not follow from another name, alone or as an item of a tuple or list."""
        found: list[protocol.WholeNumber] = []
        for name, bindings in self.bindings.items():
            node = bindings[-1].value
            whole = _value_of(node)
            values = whole if isinstance(whole, tuple | list) else map(_value_of, _items(node) or [])
            for item, value in [(None, whole), *enumerate(values)]:
                if type(value) is int and 0 < value < 2**62:
                    found.append({"name": name, "item": item, "value": value})
        return found

    def with_item(self, name: str, source: str | None, index: int, literal: str) -> str:
        """The source of the name's value with one item replaced. The others may go on following their names."""
        node = ast.parse(source, mode="eval").body if source else self.bindings[name][-1].value
        if isinstance(whole := _value_of(node), tuple | list) and not _items(node):
            node = ast.parse(repr(whole), mode="eval").body
        elif node is not None:
            node = ast.parse(ast.unparse(node), mode="eval").body
        items = _items(node)
        if node is None or items is None or index >= len(items):
            raise BadSetting(f"{name} is {source or self.shown(name)}, which has no item {index} to set")
        items[index] = ast.parse(literal, mode="eval").body
        return ast.unparse(node)

    def rewritten(self, sources: dict[str, str]) -> str:
        """Every assignment to each name gives the new value, and every line keeps its number."""
        everything = [binding for bindings in self.bindings.values() for binding in bindings]
        edits: dict[tuple[int, int, str], str] = {}
        for binding in (binding for binding in everything if binding.name in sources):
            source = sources[binding.name]
            sharers = [other for other in everything if other.statement is binding.statement]
            if binding.value is not None and self._may_replace(binding, sharers, sources):
                start, end = self._span(binding.value)
                breaks = "\n" * self._bytes.count(b"\n", start, end)
                edits[start, end, ""] = f"({source}{breaks})" if breaks else source
            else:
                _, end = self._span(binding.statement)
                edits[end, end, binding.name] = f"; {binding.name} = {source}"
        text = self._bytes
        for (start, end, _), new in sorted(edits.items(), reverse=True):
            text = text[:start] + new.encode() + text[end:]
        return text.decode()

    @staticmethod
    def _may_replace(binding: Binding, sharers: list[Binding], sources: dict[str, str]) -> bool:
        """In `height = width = 64`, the one expression serves both."""
        statement = binding.statement
        if not isinstance(statement, ast.Assign) or len(statement.targets) == 1:
            return True
        return all(isinstance(target, ast.Name) for target in statement.targets) and all(
            sources.get(other.name) == sources[binding.name] for other in sharers
        )


def _unchanged(text: str) -> protocol.Rewritten:
    return {"text": text, "changes": [], "numbers": [], "names": [], "unknown": None, "bad_setting": None}


def rewrite(text: str, settings: list[str]) -> protocol.Rewritten:
    """Each setting is NAME=VALUE or NAME[ITEM]=VALUE, and a later one overrules an earlier."""
    constants = Constants(text)
    sources: dict[str, str] = {}
    for setting in settings:
        target, _, value = setting.partition("=")
        indexed = re.fullmatch(r"(\w+)\[(\d{1,6})\]", target.strip())
        name = indexed[1] if indexed else target.strip()
        if name not in constants.bindings:
            return {**_unchanged(text), "unknown": name, "names": list(constants.bindings)}
        literal = _literal(name, value)
        sources[name] = (
            constants.with_item(name, sources.get(name), int(indexed[2]), literal) if indexed else literal
        )

    def is_new(name: str, source: str) -> bool:
        value = _value_of(ast.parse(source, mode="eval").body)
        if value is _UNKNOWN:
            return any(ast.unparse(old.value or old.statement) != source for old in constants.bindings[name])
        return any(repr(_value_of(old.value)) != repr(value) for old in constants.bindings[name])

    changed = {
        name: sources[name] for name in constants.bindings if name in sources and is_new(name, sources[name])
    }
    new_text = constants.rewritten(changed)
    return {
        **_unchanged(new_text),
        "changes": [{"name": name, "from": constants.shown(name), "to": to} for name, to in changed.items()],
        "numbers": Constants(new_text).whole_numbers(),
    }


def answer(request: protocol.RewriteConstants) -> protocol.Rewritten:
    try:
        return rewrite(request["text"], request["settings"])
    except BadSetting as error:
        return {**_unchanged(request["text"]), "bad_setting": str(error)}
    except (SyntaxError, ValueError, RecursionError):
        return _unchanged(request["text"])  # Loading the problem will say what is wrong, and where.


def handlers(role: object) -> Handlers:
    return protocol.REWRITE_CONSTANTS.served_by(answer)
