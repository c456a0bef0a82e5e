"""The preloaded parent: imports PyTorch once, and forks a worker whenever the judge asks.

It must never start CUDA, which fails in a forked child, nor run a tensor operation, after which GNU OpenMP hangs
in one.
"""

import contextlib
import gc
import os
import shutil
import signal
import sys
import warnings
from pathlib import Path
from typing import NoReturn

import torch

from winnow import _worker
from winnow.worker import native, reads, serve, triton_set_up
from winnow.worker.sandboxed import extensions


def _readable_paths(package_folders: list[str]) -> list[str]:
    """What a sandboxed worker needs in order to go on importing."""
    paths = {Path(torch.__file__).parent, Path(__file__).parent.parent, Path(sys.executable).resolve()}
    for prefix in (sys.prefix, sys.base_prefix):
        paths.update(
            Path(prefix, name) for name in ("bin", "include", "lib", "lib64", "libexec", "pyvenv.cfg")
        )
    paths.update(map(Path, package_folders))
    return sorted(str(path.absolute()) for path in paths)


def _imported_files(package_folders: list[str]) -> list[str]:
    """Installing a package changes its folder. winnow's own files must stay those that the judge was built with."""
    own = str(Path(__file__).parent.parent) + os.sep
    files = {
        vars(module).get("__file__") for module in list(sys.modules.values()) if hasattr(module, "__dict__")
    }
    return [
        file for file in files if isinstance(file, str) and os.path.isabs(file) and not file.startswith(own)
    ] + package_folders


def _leave_parent(channel: int, output: int, ready: int) -> None:
    os.setsid()
    native.operate("become_worker")
    os.close(ready)
    os.dup2(output, 1)
    os.dup2(output, 2)
    _worker.connect(channel)
    if "WINNOW_UNDER_TOOL" not in os.environ:  # ncu and compute-sanitizer have descriptors of their own here.
        os.closerange(3, channel)
        os.closerange(channel + 1, os.sysconf("SC_OPEN_MAX"))


def _become_worker(channel: int, output: int, ready: int) -> NoReturn:
    # An exception that nothing expected is printed, and then must not unwind into the parent's own code.
    try:
        _leave_parent(channel, output, ready)
        serve.main()
    finally:
        if (error := sys.exc_info()[1]) is not None:
            sys.__excepthook__(type(error), error, error.__traceback__)
        os._exit(0 if error is None else 70)


def _fork(channel: int, output: int) -> int:
    """Returns once the worker leads its own process group."""
    waiting, ready = os.pipe()
    with open(waiting, "rb") as pipe:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # OpenBLAS stops its threads for a fork.
                pid = os.fork()
            if pid == 0:
                _become_worker(channel, output, ready)
        finally:
            os.close(ready)
        pipe.read()
    return pid


def _kill(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


def _serve_forks(workers: set[int]) -> None:
    discarded: set[int] = set()
    while (request := native.receive()) is not None:
        if request["op"] == "fork":
            try:
                pid = _fork(*native.incoming)
            except OSError as error:
                native.send({"id": request["id"], "error": str(error)})
            else:
                workers.add(pid)
                native.send({"id": request["id"], "pid": pid})
            while native.incoming:
                os.close(native.incoming.pop())
        elif request["op"] == "reap":
            _kill(request["pid"])
            workers.remove(request["pid"])
            native.send({"id": request["id"], "status": os.waitpid(request["pid"], 0)[1]})
        elif request["op"] == "preload_triton":
            triton_set_up.preload()
            gc.freeze()
        else:
            _kill(request["pid"])
            discarded.add(request["pid"])
        gone = {pid for pid in discarded if os.waitpid(pid, os.WNOHANG)[0] != 0}
        discarded -= gone
        workers -= gone


def main(workspace: str) -> NoReturn:
    _worker.connect(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    described = extensions.describe_torch()
    native.send(
        {
            "torch": torch.__version__,
            "extensions": described,
            "readable": _readable_paths(described["package_folders"]),
            "files": reads.encoded(_imported_files(described["package_folders"])),
        }
    )
    gc.freeze()  # Or else each worker's first collection would copy every page.
    workers: set[int] = set()
    _serve_forks(workers)
    for pid in workers:
        _kill(pid)
    for pid in workers:
        os.waitpid(pid, 0)
    shutil.rmtree(workspace, ignore_errors=True)
    os._exit(0)
