"""Turns a submodule of a running model into a problem."""

import os
from pathlib import Path
from typing import Any

import torch
from torch import nn

from winnow._capture.folder import Folder
from winnow._capture.problem_file import problem_text
from winnow._capture.proof import check_rebuilt
from winnow._capture.recorder import record
from winnow._model_state import find_submodule, plain_model
from winnow.errors import UsageError


def capture(model: nn.Module, name: str, /, *args: Any, out: str | os.PathLike[str], **kwargs: Any) -> Path:
    """Runs `model(*args, **kwargs)` once, and writes a problem for its submodule `name` into the folder `out`.

    Returns the problem's path. Called again with another batch, it adds the shapes that are new. The model is
    left as it was. Raises UsageError for an unknown name, a module that is never called, and an argument that
    cannot be saved.
    """
    model = plain_model(model)
    module = find_submodule(model, name)
    for inner, part in module.named_modules(prefix=name):
        if isinstance(part, torch.jit.ScriptModule):
            raise UsageError(f"{inner} is a TorchScript module: capture the module that it was made from")
    folder = Folder(Path(out), name or type(module).__name__)
    recording = record(model, name, module, (args, kwargs), folder.earlier_calls)
    with folder.staging() as staging:
        digest = staging.write_tensors(recording.blueprint.tensors, recording.calls)
        staging.write_problem(problem_text(recording, staging.files, digest))
        check_rebuilt(staging.problem, recording)
        staging.write_record(recording.blueprint.identity, recording.calls)
    return folder.problem
