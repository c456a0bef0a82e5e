"""Stands in for torch.utils.cpp_extension: what the kernel asks to have compiled is compiled already."""

import ast
import ctypes
import hashlib
import importlib
import importlib.util
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

_REAL = "torch.utils.cpp_extension"
STAND_IN = "__cpp_extension__"  # A global of the kernel's module.
_NEUTRAL_NAME = "winnow_extension"
_PARAMETERS = {
    "load_inline": [
        "name",
        "cpp_sources",
        "cuda_sources",
        "sycl_sources",
        "functions",
        "extra_cflags",
        "extra_cuda_cflags",
    ],
    "load": ["name", "sources", "extra_cflags", "extra_cuda_cflags"],
}

# Gets the function's name, the key of what it is to build, and its arguments.
Provider = Callable[[str, str, Sequence[Any], Mapping[str, Any]], Any]


def _texts(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else [str(item) for item in value or []]


def key_of(function: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
    """The sources and their macros. Names, paths and other flags may depend on the machine."""
    given = {**dict(zip(_PARAMETERS[function], args, strict=False)), **kwargs}
    files = [
        Path(file).read_text(encoding="utf-8", errors="replace") for file in _texts(given.get("sources"))
    ]
    flags = " ".join([*_texts(given.get("extra_cflags")), *_texts(given.get("extra_cuda_cflags"))]).split()
    parts = [_texts(given.get(name)) for name in ("cpp_sources", "cuda_sources", "functions")]
    macros = [flag for flag in flags if flag.startswith("-D")]
    return hashlib.sha256(json.dumps([parts, files, macros]).encode()).hexdigest()[:16]


class CppExtension:
    def __init__(self, provide: Provider) -> None:
        self._provide = provide

    def load_inline(self, *args: Any, **kwargs: Any) -> Any:
        return self._provide("load_inline", key_of("load_inline", args, kwargs), args, kwargs)

    def load(self, *args: Any, **kwargs: Any) -> Any:
        return self._provide("load", key_of("load", args, kwargs), args, kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module(_REAL), name)


class Redirect(ast.NodeTransformer):
    """Points a module's uses of torch.utils.cpp_extension at the stand-in. PyTorch itself is not patched."""

    def _assign(self, node: ast.stmt, name: str, value: str) -> ast.stmt:
        statement = ast.parse(f"{name} = {value}").body[0]
        for part in ast.walk(statement):
            ast.copy_location(part, node)
        return statement

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        if node.module == _REAL:
            names = [(alias.asname or alias.name, alias.name) for alias in node.names]
            names = [(name, name) for name in _PARAMETERS] if names == [("*", "*")] else names
            return [self._assign(node, name, f"{STAND_IN}.{member}") for name, member in names]
        ours = [alias for alias in node.names if f"{node.module}.{alias.name}" == _REAL]
        return [node, *(self._assign(node, alias.asname or alias.name, STAND_IN) for alias in ours)]

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        ours = [alias.asname for alias in node.names if alias.name == _REAL and alias.asname]
        for alias in node.names:
            alias.name = "torch" if alias.name == _REAL else alias.name
        return [node, *(self._assign(node, name, STAND_IN) for name in ours)]

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr == "cpp_extension" and isinstance(node.ctx, ast.Load):
            return ast.copy_location(ast.Name(STAND_IN, ast.Load()), node)
        return self.generic_visit(node)


def _import_file(name: str, path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"cannot import {path}")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Prebuilt:
    """Provides the package's libraries for one architecture."""

    def __init__(self, folder: Path, entries: Sequence[Mapping[str, Any]], architecture: str) -> None:
        self._folder = folder
        self._entries = {entry["key"]: entry for entry in entries}
        self._architecture = architecture
        self._loaded: dict[str, Any] = {}

    def __call__(self, function: str, key: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if key not in self._entries:
            raise ImportError(f"{function} is given other sources than those that were compiled")
        if key not in self._loaded:
            self._loaded[key] = self._load(self._entries[key], kwargs.get("is_python_module", True))
        return self._loaded[key]

    def _load(self, entry: Mapping[str, Any], is_python_module: bool) -> Any:
        path = self._folder / entry["libraries"][self._architecture]
        is_stock = entry["path"] == "stock"
        # A light library names the runtime beside it, so packages never meet each other's.
        runtime = (
            None if is_stock else _import_file(f"{__package__}._light", path.with_name("_light.abi3.so"))
        )
        library = ctypes.CDLL(str(path))
        if not is_python_module:
            return str(path)
        prefix = "PyInit_" if is_stock else "winnow_module_"
        name = _NEUTRAL_NAME if hasattr(library, prefix + _NEUTRAL_NAME) else entry["name"]
        if runtime is None:  # pybind11 remembers modules by their full name.
            return _import_file(f"{__package__}.built_{entry['key']}.{name}", path)
        module = ModuleType(entry["name"])
        module.__file__ = str(path)
        runtime.fill_module(module, ctypes.cast(library[prefix + name], ctypes.c_void_p).value)
        return module
