"""The one boundary at which an exception from a problem or a candidate becomes an answer to the judge."""

import contextlib
import ctypes
import errno
import linecache
import subprocess
import sys
import traceback
from collections.abc import Iterator, Mapping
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
_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE}
_MACHINE_ERRNOS = _NO_ROOM | {errno.ENOMEM, errno.ENOBUFS, errno.EAGAIN, errno.EIO, errno.ESTALE}
_NO_GPU_MEMORY = ("CUDA error: out of memory", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED")
_FROM_OUTSIDE = (OSError, ImportError, MemoryError, SystemError, subprocess.SubprocessError)


class UserError(Exception):
    def __init__(self, fault: protocol.Fault) -> None:
        super().__init__(fault["message"])
        self.fault = fault


def refusal(kind: protocol.FaultKind, stage: protocol.FaultStage, message: str) -> UserError:
    return UserError(
        {"kind": kind, "stage": stage, "message": message, "line": None, "fatal": False, "doubtful": False}
    )


def _with_causes(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and not any(error is known for known in chain):
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _is_refused_by_machine(error: BaseException, last_errno: int) -> bool:
    """Libraries wrap an OSError in their own, and native ones leave only errno."""
    codes = {
        link.errno
        for link in _with_causes(error)
        if isinstance(link, OSError) and isinstance(link.errno, int)
    }
    return last_errno in _NO_ROOM or not codes.isdisjoint(_MACHINE_ERRNOS)


def _may_be_the_machine(error: BaseException, last_errno: int) -> bool:
    """A library that cannot be mapped and a compiler that cannot write do not say why in any typed way."""
    return last_errno in _MACHINE_ERRNOS or any(
        isinstance(link, _FROM_OUTSIDE) and not isinstance(link, ModuleNotFoundError)
        for link in _with_causes(error)
    )


def _kind_of(error: BaseException, last_errno: int) -> protocol.FaultKind:
    allocation_failed = isinstance(error, RuntimeError) and last_errno == errno.ENOMEM
    # A library's own allocation on the GPU, such as a workspace, fails with CUDA's code and no type for it.
    allocation_failed |= isinstance(error, RuntimeError) and str(error).startswith(_NO_GPU_MEMORY)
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


def describe_fault(error: BaseException, stage: protocol.FaultStage) -> protocol.Fault:
    last_errno = _errno.value  # First, while it still holds.
    # Only the problem is taken at its word. For a candidate, the judge looks at the machine itself.
    if "winnow_candidate" not in sys.modules and _is_refused_by_machine(error, last_errno):
        stage = "worker"
    broken = stage != "worker" and _device_is_broken()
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
        "kind": _kind_of(error, last_errno),
        "stage": stage,
        "message": text.encode(errors="replace").decode(),
        "line": own_lines[-1] if own_lines else None,
        "fatal": stage == "worker" or broken,
        "doubtful": stage == "worker" or (not broken and _may_be_the_machine(error, last_errno)),
    }


class UserCode:
    """Whatever escapes from the block, SystemExit included, is the fault of the code that it ran."""

    def __init__(self, stage: protocol.FaultStage) -> None:
        self._stage = stage

    def __enter__(self) -> None:
        _errno.value = 0

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if error is not None and not isinstance(error, UserError):
            fault = describe_fault(error, self._stage)
            traceback.clear_frames(trace)  # They may hold the tensors that filled the memory.
            raise UserError(fault) from None


@contextlib.contextmanager
def own_imports() -> Iterator[None]:
    """Forgets the modules from folders that the block adds to the path. The next problem may have namesakes."""
    before = list(sys.path)
    try:
        yield
    finally:
        added = [Path(folder).absolute() for folder in sys.path if folder not in before]
        sys.path[:] = before
        for name, module in list(sys.modules.items()) if added else ():
            file, top = getattr(module, "__dict__", {}).get("__file__"), name.partition(".")[0]
            if isinstance(file, str) and any(
                Path(file).is_relative_to(folder / top) or Path(file) == folder / f"{top}.py"
                for folder in added
            ):
                del sys.modules[name]


def load_module(
    role: protocol.FaultStage, source: protocol.Source, folder: str, names: Mapping[str, Any]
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
