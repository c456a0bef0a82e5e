"""Spares each Triton candidate the work that is the same for all of them.

Triton's own cache cannot be shared, since a candidate could write to it what the next one runs.
"""

import contextlib
import importlib
import os
import re
import sys
import sysconfig
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from winnow.worker.sandboxed.build_request import make_request

# The last two are where releases keep `triton_key`, which hashes the whole compiler.
_MODULES = ("triton.compiler.code_generator", "triton.runtime.cache", "triton.compiler.compiler")
_READ_AT_IMPORT = re.compile(r"\bTRITON_(INTERPRET|DEBUG)\b")
_DRIVER = ("cuda", "libcuda.so.1")


def preload() -> None:
    """In the parent. None of this starts CUDA or a thread."""
    # A candidate that needs a broken installation is told what is wrong with it.
    with contextlib.suppress(ImportError, OSError, RuntimeError):
        for module in map(importlib.import_module, _MODULES):
            if key := getattr(module, "triton_key", None):
                key()


def prepare_for(candidate: str, build_stub: Callable[[dict[str, Any]], str | None]) -> None:
    """In a candidate's worker. `build_stub` gives a library's path, or None if the judge has not built it."""
    if _READ_AT_IMPORT.search(candidate):
        _forget()
    elif re.search(r"\b(import|from) triton\b", candidate):
        with contextlib.suppress(ImportError, OSError, RuntimeError):  # Older releases have no such hook.
            importlib.import_module("triton.knobs").build.impl = _StubBuilder(build_stub)


def _forget() -> None:
    """So that the candidate imports it as a new process would. Its native part cannot be loaded twice."""
    for name in [name for name in sys.modules if re.match(r"triton$|triton\.(?!_C\b)", name)]:
        del sys.modules[name]


class _StubBuilder:
    """Triton compiles C for its driver, and for each launcher's signature. The judge's cache keeps those."""

    def __init__(self, build_stub: Callable[[dict[str, Any]], str | None]) -> None:
        self._build_stub = build_stub
        self._owner = (os.getpid(), threading.get_ident())  # No other may talk to the judge.

    def __call__(
        self,
        name: str,
        source: str,
        folder: str,
        library_folders: list[str],
        include_folders: list[str],
        libraries: list[str],
    ) -> str:
        is_usual = source.endswith(".c") and all(library in _DRIVER for library in libraries)
        if is_usual and self._owner == (os.getpid(), threading.get_ident()):
            request = make_request(
                "stub",
                {"stub.c": Path(source).read_text(encoding="utf-8")},
                [],
                {"cflags": [], "cuda_cflags": [], "ldflags": ["-lcuda"] if libraries else []},
                [*include_folders, sysconfig.get_path("include", scheme="posix_prefix")],
                with_cuda=False,
            )
            if library := self._build_stub(request):
                return library
        return self._build_here(name, source, folder, library_folders, include_folders, libraries)

    def _build_here(self, *arguments: Any) -> str:
        knobs = importlib.import_module("triton.knobs").build
        build = importlib.import_module("triton.runtime.build")._build
        further_flags: list[list[str]] = [[]] if "ccflags" in build.__code__.co_varnames else []
        knobs.impl = None
        try:
            return str(build(*arguments, *further_flags))
        finally:
            knobs.impl = self
