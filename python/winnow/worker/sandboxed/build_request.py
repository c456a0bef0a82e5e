"""Turns the arguments of load_inline and load into a request for the judge's builder."""

import os
import re
import shlex
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

Texts = str | Sequence[str] | None
Functions = str | list[str] | dict[str, str] | None

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)


def as_list(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or [])


def inline_sources(
    cpp: Texts, cuda: Texts, functions: Functions, error_handling: bool, implicit_headers: bool
) -> dict[str, str]:
    """The files that PyTorch would compile, by name."""
    main = ["#include <torch/extension.h>"] if implicit_headers else []
    main += as_list(cpp)
    if functions is not None:
        main += _module_definition(functions, error_handling)
    sources = {"main.cpp": "\n".join(main)}
    if cuda:
        headers = ("torch/types.h", "cuda.h", "cuda_runtime.h") if implicit_headers else ()
        sources["cuda.cu"] = "\n".join([*(f"#include <{header}>" for header in headers), *as_list(cuda)])
    return sources


def _module_definition(functions: object, error_handling: bool) -> list[str]:
    if isinstance(functions, str | list):
        functions = {name: name for name in as_list(functions)}
    if not isinstance(functions, dict):
        raise ValueError(f"Expected 'functions' to be a list or dict, but was {type(functions)}")
    target = "torch::wrap_pybind_function({})" if error_handling else "{}"
    lines = [f'm.def("{name}", {target.format(name)}, "{text}");' for name, text in functions.items()]
    return ["PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {", *lines, "}"]


def make_request(
    name: str,
    inline: Mapping[str, str],
    files: Iterable[str],
    flags: Mapping[str, Texts],
    include_paths: Iterable[str],
    with_cuda: bool,
) -> dict[str, Any]:
    """The compiler cannot read the candidate's scratch folder, so the files in it travel with the request."""
    paths = [Path(file).resolve() for file in files]
    folders = [Path(os.path.abspath(str(folder).strip())) for folder in include_paths if str(folder).strip()]
    own_folders = [folder for folder in folders if _is_in_scratch(folder) and folder.is_dir()]
    sources = {path: _read(path) for path in paths}
    headers = _included_files([*((None, text) for text in inline.values()), *sources.items()], own_folders)
    root = os.path.commonpath(
        [*own_folders, *(path.parent for path in {**sources, **headers})] or [Path("/")]
    )

    def listed(texts: Mapping[Path, str]) -> list[dict[str, str]]:
        return [{"name": os.path.relpath(path, root), "text": text} for path, text in texts.items()]

    return {
        "name": name,
        "sources": [*({"name": file, "text": text} for file, text in inline.items()), *listed(sources)],
        "headers": listed({path: text for path, text in headers.items() if path not in sources}),
        # PyTorch hands the flags to a shell, so one string may hold several.
        **{key: shlex.split(" ".join(as_list(words))) for key, words in flags.items()},
        "include_paths": [os.path.relpath(f, root) if f in own_folders else str(f) for f in folders],
        "with_cuda": with_cuda,
    }


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def _is_in_scratch(path: Path) -> bool:
    return path.is_relative_to(tempfile.gettempdir()) or path.is_relative_to(Path.cwd())


def _included_files(texts: list[tuple[Path | None, str]], folders: list[Path]) -> dict[Path, str]:
    found: dict[Path, str] = {}
    while texts:
        including, text = texts.pop()
        beside = [including.parent] if including else []
        for name in _INCLUDE.findall(text):
            places = (Path(os.path.normpath(folder / name)) for folder in [*beside, *folders])
            path = next((place for place in places if place.is_file()), None)
            if path and path not in found and not os.path.isabs(name):
                found[path] = _read(path)
                texts.append((path, found[path]))
    return found
