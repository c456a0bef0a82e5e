"""A worker's life: set up for its role, then answer the judge's requests one by one."""

import faulthandler
import importlib
import os
import sys
import tempfile

import torch

from winnow.worker import downloads, native, ranks
from winnow.worker.native import Message
from winnow.worker.reference.role import Reference
from winnow.worker.sandboxed.role import Runner
from winnow.worker.user_code import UserError, describe_fault

_JOBS = {"ranks": "ranks", "harness": "sandboxed.kernelbench", "constants": "sizes.constants", "footprint": "sizes.footprint", "export_reference": "export.reference", "export_candidate": "export.candidate"}


def _enter_sandbox(request: Message) -> list[Message]:
    scratch = request["scratch"]
    os.chdir(scratch)
    for name in ("PYTHONPATH", "PYTHONUSERBASE"):
        os.environ.pop(name, None)
    os.environ.update(HOME=scratch, TMPDIR=scratch, TORCHINDUCTOR_COMPILE_THREADS="1")
    tempfile.tempdir = None
    sys.dont_write_bytecode = True
    downloads.use_offline(request["policy"]["readable"])
    layers: list[Message] = native.operate("confine", request["policy"])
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


def _start(request: Message) -> tuple[Reference | Runner, Message]:
    if request["role"] == "reference":
        # The problem is the user's own code, and may need their caches and proxies.
        os.environ.update(request["environment"])
        return Reference(_open_device(request["device"]), request["scratch"]), {}
    layers = _enter_sandbox(request)
    device = _open_device(request["device"])
    timer = native.operate("open_timer", request["use_cupti"])
    return Runner(device, request["scratch"]), {"layers": layers, "timer": timer}


def main() -> None:
    faulthandler.enable(all_threads=False)
    torch.set_grad_enabled(False)
    role: Reference | Runner | None = None
    while (request := native.receive()) is not None:
        try:
            if role is None:
                role, answer = _start(request)
                answer["port"] = ranks.listen() if request.get("listen") else None
            elif "module" in request:  # A job that few workers have, and that is imported by those alone.
                answer = importlib.import_module("winnow.worker." + _JOBS[request["module"]]).answer(role, request)
            else:
                answer = role.answer(request)
        except UserError as error:
            answer = {"fault": error.fault}
        except (native.DeviceError, MemoryError, torch.OutOfMemoryError) as error:
            answer = {"fault": describe_fault(error, "worker")}
        descriptor = answer.pop("descriptor", -1)
        native.send(answer, descriptor)
        if descriptor >= 0:
            os.close(descriptor)
