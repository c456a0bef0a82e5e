"""Prints the form of each request and reply in the protocol.py that it is given, as protocol_test.cpp does."""

import json
import runpy
import sys
import types
import typing

SIMPLE = {int: "int", float: "float", str: "str", bool: "bool", typing.Any: "any"}


def form(kind):
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if typing.is_typeddict(kind):
        return {name: form(field) for name, field in kind.__annotations__.items()}
    if origin is typing.Literal:
        return "|".join(parts)
    if origin in (typing.Union, types.UnionType):
        return ["optional", form(parts[0])]
    if origin is dict:
        return "any" if parts[1] is typing.Any else ["map", form(parts[1])]
    if origin is tuple and Ellipsis not in parts:
        return ["tuple", *map(form, parts)]
    return ["list", form(parts[0])] if origin else SIMPLE[kind]


operations = runpy.run_path(sys.argv[1])["OPERATIONS"]
print(json.dumps({name: [*map(form, typing.get_args(op.__orig_class__))] for name, op in operations.items()}))
