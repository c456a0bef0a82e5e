"""The one boundary at which an exception from a problem or a candidate becomes an answer to the judge."""

import ctypes
import errno
import linecache
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Any

import torch

from winnow.worker import native, protocol

# The name that the user knows, for each file that was loaded here.
_shown_names: dict[str, str] = {}
_FRAMES_SHOWN = 3
# When a CPU allocation fails, PyTorch raises a plain RuntimeError. Only errno tells it from any other.
_errno = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_int))(("__errno_location", ctypes.CDLL(None)))().contents


class UserError(Exception):
    def __init__(self, fault: protocol.Fault) -> None:
        super().__init__(fault["message"])
        self.fault = fault


def refusal(kind: protocol.FaultKind, stage: protocol.Stage, message: str) -> UserError:
    return UserError({"kind": kind, "stage": stage, "message": message, "line": None, "fatal": False})


def _kind_of(error: BaseException) -> protocol.FaultKind:
    allocation_failed = isinstance(error, RuntimeError) and _errno.value == errno.ENOMEM
    if allocation_failed or isinstance(error, MemoryError | torch.OutOfMemoryError):
        return "out_of_memory"
    if isinstance(error, SyntaxError):
        return "syntax_error"
    if isinstance(error, ModuleNotFoundError):
        return "missing_package"
    return "device_fault" if isinstance(error, native.DeviceError) else "exception"


def _device_is_broken() -> bool:
    """After an illegal access or a failed assertion, CUDA refuses all further work in the process."""
    try:
        native.synchronize()
    except native.DeviceError:
        return True
    return False


def describe_fault(error: BaseException, stage: protocol.Stage) -> protocol.Fault:
    kind = _kind_of(error)  # First, while errno still holds.
    places = [(frame.filename, frame.lineno or 0) for frame in traceback.extract_tb(error.__traceback__)]
    text = f"{type(error).__name__}: {error}".strip()
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno or 0))
        text = f"{type(error).__name__}: {error.msg}"
    places = [place for place in places if place[0] in _shown_names]
    for path, line in places[-_FRAMES_SHOWN:]:
        text += f"\n  {_shown_names[path]}:{line}: {linecache.getline(path, line).strip()[:200]}"
    own_lines = [line for path, line in places if Path(path).name == "candidate.py"]
    return {
        "kind": kind,
        "stage": stage,
        "message": text.encode(errors="replace").decode(),
        "line": own_lines[-1] if own_lines else None,
        "fatal": stage == "worker" or _device_is_broken(),
    }


class UserCode:
    """Whatever escapes from the block, SystemExit included, is the fault of the code that it ran."""

    def __init__(self, stage: protocol.Stage) -> None:
        self._stage = stage

    def __enter__(self) -> None:
        _errno.value = 0

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if error is not None and not isinstance(error, UserError):
            fault = describe_fault(error, self._stage)
            traceback.clear_frames(trace)  # They may hold the tensors that filled the memory.
            raise UserError(fault) from None


def load_module(
    role: protocol.Stage, source: protocol.Source, folder: str, names: Mapping[str, Any]
) -> ModuleType:
    """Runs a source as a module that starts out with `names`. It gets a file, because Triton reads its own source."""
    path = Path(folder, f"{role}.py")
    text = source["text"]
    # The text is UTF-8 by now, whatever a coding line in it says.
    lines = text.split("\n", 2)
    lines[:2] = ["#" if line.lstrip().startswith("#") else line for line in lines[:2]]
    path.write_text("\n".join(lines), encoding="utf-8")
    _shown_names[str(path)] = source["name"]

    module = ModuleType(f"winnow_{role}")
    # A problem finds its data through __file__. Any other keeps the copy, which `inspect` can read in the sandbox.
    finds_data = role == "problem" and source["folder"] and "__file__" in text
    vars(module).update(
        names, __file__=str(Path(source["folder"], Path(source["name"]).name) if finds_data else path)
    )
    sys.modules[module.__name__] = module
    with UserCode(role):
        exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    return module
