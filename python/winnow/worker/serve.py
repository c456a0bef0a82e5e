"""A worker's life: set up for its role, then answer the judge's requests one by one."""

import faulthandler
import importlib
import os
import sys
import tempfile
from typing import Any

import torch

from winnow.worker import downloads, native, protocol, ranks, reads
from winnow.worker.reference.role import Reference
from winnow.worker.sandboxed.role import Sandboxed
from winnow.worker.user_code import UserError, describe_fault


def _enter_sandbox(scratch: str, policy: protocol.Policy) -> list[protocol.Layer]:
    os.chdir(scratch)
    for name in ("PYTHONPATH", "PYTHONUSERBASE"):
        os.environ.pop(name, None)
    # Triton reads HOME when it is imported, which may have been in the parent.
    os.environ.update(HOME=scratch, TRITON_HOME=scratch, TMPDIR=scratch, TORCHINDUCTOR_COMPILE_THREADS="1")
    if lasting := policy["lasting_folder"]:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = lasting
    tempfile.tempdir = None
    sys.dont_write_bytecode = True
    downloads.use_offline(policy["readable"])
    layers: list[protocol.Layer] = native.operate("confine", policy)
    return layers


def _open_device(name: str) -> torch.device:
    device = torch.device(name)
    if device.type == "cuda" and torch.version.cuda is None:
        raise native.DeviceError(f"PyTorch {torch.__version__} was built without CUDA")
    if device.type == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    native.operate("open_device", name)
    if device.type == "cuda":
        try:
            torch.cuda.set_device(device)
            torch.cuda.init()
        except RuntimeError as error:
            raise native.DeviceError(f"PyTorch cannot use the GPU: {error}") from error
    return device


class _Worker:
    role: Reference | Sandboxed

    def __init__(self) -> None:
        self._handlers = {
            **protocol.START_TRUSTED.served_by(self._start_trusted),
            **protocol.START_SANDBOXED.served_by(self._start_sandboxed),
        }

    def answer(self, request: native.Message) -> Any:
        operation = protocol.OPERATIONS[request["op"]]
        if operation.name not in self._handlers:
            self._handlers |= importlib.import_module(f"winnow.worker.{operation.module}").handlers(self.role)
        return self._handlers[operation.name](request)

    def _start_trusted(self, request: protocol.StartTrusted) -> protocol.Started:
        # The problem is the user's own code, and may need their caches and proxies.
        os.environ.update(request["environment"])
        while native.incoming:  # The working folder of whoever asked.
            os.fchdir(folder := native.incoming.pop())
            os.close(folder)
        place = request["placement"]
        layers = _enter_sandbox(place["scratch"], policy) if (policy := request["policy"]) else []
        reads.watch(place["scratch"])
        role = Reference(_open_device(place["device"]), place["scratch"])
        return {"port": self._take(role, place), "layers": layers, "timer": ""}

    def _start_sandboxed(self, request: protocol.StartSandboxed) -> protocol.Started:
        place = request["placement"]
        layers = _enter_sandbox(place["scratch"], request["policy"])
        role = Sandboxed(_open_device(place["device"]), place["scratch"])
        timer = native.operate("open_timer", request["use_cupti"])
        return {"port": self._take(role, place), "layers": layers, "timer": timer}

    def _take(self, role: Reference | Sandboxed, place: protocol.Placement) -> int | None:
        self.role = role
        self._handlers = role.handlers() | protocol.JOIN_RANKS.served_by(
            lambda join: ranks.join(role.device, join)
        )
        return ranks.listen() if place["listen"] else None


def main() -> None:
    faulthandler.enable(all_threads=False)
    torch.set_grad_enabled(False)
    # A folder of the path that the parent found missing may be there by now.
    for folder in [folder for folder, finder in sys.path_importer_cache.items() if finder is None]:
        del sys.path_importer_cache[folder]
    worker = _Worker()
    while (request := native.receive()) is not None:
        try:
            answer = worker.answer(request)
        except UserError as error:
            answer = {"$fault": error.fault}
        except (native.DeviceError, OSError, MemoryError, torch.OutOfMemoryError) as error:
            answer = {"$fault": describe_fault(error, "worker")}
        native.send({**answer, "$read": read} if (read := reads.take_news()) else answer)
