"""Prints the syntax tree of the Python source on standard input, for src/lint/python_parser.cpp.

The source is compiled and never run. Each node is a line, parents first:

    DEPTH KIND FIELD LINE COLUMN END_LINE END_COLUMN TEXT

A syntax error is the one line `error LINE MESSAGE`. This script runs for every evaluation, so it imports only
built-in modules.
"""

import _ast
import sys

# What a node is called or holds. String literals are left out: their reader needs them as they were written.
TEXT_FIELDS = ("id", "attr", "name", "arg", "module")
FOLDED_FIELDS = ("ctx", "op", "ops")


def describe(node: _ast.AST) -> tuple[str, str]:
    kind = type(node).__name__
    if isinstance(node, _ast.Constant):
        if isinstance(node.value, str | bytes):
            return "Str", ""
        too_long = isinstance(node.value, int) and node.value.bit_length() > 64
        return kind, "" if too_long else repr(node.value)
    if isinstance(node, _ast.alias):
        return kind, f"{node.name} {node.asname or ''}"
    if isinstance(node, _ast.Global | _ast.Nonlocal):
        return kind, " ".join(node.names)
    if isinstance(node, _ast.BinOp | _ast.UnaryOp | _ast.BoolOp | _ast.AugAssign):
        return kind, type(node.op).__name__
    if isinstance(node, _ast.Compare):
        return kind, type(node.ops[0]).__name__
    for field in TEXT_FIELDS:
        if isinstance(text := getattr(node, field, None), str):
            return kind, text
    return kind, ""


def dump(module: _ast.AST) -> list[str]:
    lines = []
    pending = [(0, "root", module, 1)]
    while pending:
        depth, field, node, parent_line = pending.pop()
        kind, text = describe(node)
        line = getattr(node, "lineno", parent_line)
        span = "0 0 0"
        if isinstance(node, _ast.Constant | _ast.JoinedStr):
            span = f"{node.col_offset} {node.end_lineno} {node.end_col_offset}"
        lines.append(f"{depth} {kind} {field} {line} {span} {text}")
        for name in reversed(node._fields):
            if name not in FOLDED_FIELDS:
                value = getattr(node, name, None)
                for child in reversed(value) if isinstance(value, list) else (value,):
                    if isinstance(child, _ast.AST):
                        pending.append((depth + 1, name, child, line))
    return lines


def answer(source: str) -> list[str]:
    try:
        # Some errors, such as `return` outside a function, are found only after parsing.
        compile(source, "<candidate>", "exec", dont_inherit=True)
        return dump(compile(source, "<candidate>", "exec", _ast.PyCF_ONLY_AST, dont_inherit=True))
    except SyntaxError as error:
        return [f"error {error.lineno or 1} {error.msg}"]
    except ValueError as error:
        return [f"error 1 {error}"]
    except (RecursionError, MemoryError):
        return ["error 1 the code is nested too deeply for Python to compile"]


if __name__ == "__main__":
    result = answer(sys.stdin.buffer.read().decode(errors="replace"))
    sys.stdout.buffer.write("\n".join(result).encode(errors="replace"))
