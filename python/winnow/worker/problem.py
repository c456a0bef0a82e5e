"""A loaded problem file, as both the reference worker and the candidate's see it."""

import ast
import inspect
import random
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy
import torch

from winnow.worker import popcorn, protocol, ranks
from winnow.worker.declarations import read_declarations
from winnow.worker.suites.definition import Definition
from winnow.worker.suites.gpu_mode import GpuModeTask
from winnow.worker.suites.task import Suite, module_class, placed, split_last_line
from winnow.worker.suites.topk_indexer import TopkIndexer, is_indexer
from winnow.worker.user_code import UserCode, load_module, refusal

_DTYPES = {"fp32": torch.float32, "tf32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_MODULE_SEED = 42  # Whatever a problem draws as it is imported must be the same in every worker.


def seed_all(seed: int, device: torch.device) -> None:
    random.seed(seed)
    numpy.random.seed(seed % 2**32)
    # torch.manual_seed would also queue work for every other kind of device, with a stack trace each time.
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def allow_tf32(allowed: bool) -> None:
    """PyTorch's default, TF32 convolutions, would make the reference as inexact as an fp16 kernel."""
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed


def _provide_kernelbench(device: torch.device) -> None:
    """The helpers that PopcornBench's problems import. With several ranks, their group is there already."""
    collectives = ModuleType("kernelbench.distributed_collectives")
    vars(collectives).update(
        default_device=lambda: device,
        is_distributed_run=lambda: ranks.place.size > 1,
        maybe_init_process_group=lambda: None,
        get_world_size=lambda: ranks.place.size,
        get_rank=lambda: ranks.place.rank,
    )
    package = ModuleType("kernelbench")
    vars(package).update(__path__=[], distributed_collectives=collectives, popcorn_random_inputs=popcorn)
    sys.modules["kernelbench"] = package
    sys.modules[collectives.__name__] = collectives
    sys.modules["kernelbench.popcorn_random_inputs"] = popcorn


def _is_a_candidate(text: str, entry: protocol.EntryPoints) -> bool:
    """Told without running it: a problem runs outside the sandbox, and a candidate never should."""
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, RecursionError):
        return False  # Loading it will say what is wrong.
    bound = {node.name for node in nodes if isinstance(node, ast.ClassDef | ast.FunctionDef)}
    bound |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return (
        entry["candidate"] in bound
        and "*" not in bound
        and not {entry["reference"], entry["inputs"]} <= bound
    )


class Problem:
    def __init__(self, setup: protocol.ProblemSetup, device: torch.device, folder: str) -> None:
        self.device = device
        self.dtype = _DTYPES.get(setup["precision"])
        self._forced_to_train = setup["mode"] == "train"
        self.source, self.entry = setup["problem"]["source"], setup["problem"]["entry"]
        self.suite = None if self.entry["suite"] == "none" else self._open_suite(folder)
        if self.suite is None:
            self._load_module(folder)
        allow_tf32(setup["precision"] == "tf32")
        with UserCode("problem"):
            self.declared = read_declarations(self.names, self.get_inputs)

    def _open_suite(self, folder: str) -> Suite:
        text, task = split_last_line(self.source["text"], "WINNOW_TASK")
        seed_all(_MODULE_SEED, self.device)
        kind = GpuModeTask if task["suite"] == "gpumode" else TopkIndexer if is_indexer(task) else Definition
        suite = kind(task, {**self.source, "text": placed(text, self.device)}, self.device, folder)
        self.names: dict[str, Any] = dict(suite.declarations())
        self.reference_class: Any = module_class(suite.caller(suite.reference, takes_outputs=False))
        self.get_inputs: Callable[..., Any] = self.names["INPUT_SETS"][0]
        return suite

    def _load_module(self, folder: str) -> None:
        source, entry, device = self.source, self.entry, self.device
        needed = entry["reference"], entry["inputs"]
        if _is_a_candidate(source["text"], entry):
            defines = f"{source['name']} defines {entry['candidate']}, but not {' and '.join(needed)}"
            raise refusal("incomplete", "problem", f"{defines}: are the arguments swapped?")
        _provide_kernelbench(device)
        seed_all(_MODULE_SEED, device)
        self.names = vars(load_module("problem", source, folder, {"popcorn_pri": popcorn}))
        if missing := [name for name in needed if not callable(self.names.get(name))]:
            raise refusal("incomplete", "problem", f"{source['name']} does not define {' or '.join(missing)}")
        self.reference_class, self.get_inputs = (self.names[name] for name in needed)

    def construct(
        self, model_class: Callable[..., Any], seed: int, stage: protocol.FaultStage
    ) -> torch.nn.Module:
        """A new model on the CPU, where the same seed gives the same weights on every machine."""
        popcorn.settings = popcorn.DrawSettings()
        with UserCode("problem"):
            seed_all(seed, self.device)
            arguments = self.init_arguments()
        with UserCode(stage):
            seed_all(seed, self.device)
            model = model_class(*arguments)
        if not isinstance(model, torch.nn.Module):
            raise refusal("incomplete", stage, f"{type(model).__name__} is not a torch.nn.Module")
        return model

    def place(self, model: torch.nn.Module, training: bool, stage: protocol.FaultStage) -> None:
        with UserCode(stage):
            model.to(self.device)
            if self.dtype is not None:
                # Module.to(dtype) would make complex weights real.
                model._apply(lambda tensor: tensor.to(self.dtype) if tensor.is_floating_point() else tensor)
            # A model that its own constructor put into eval mode stays so, unless the user says otherwise.
            if not training or self._forced_to_train:
                model.train(training)

    def init_arguments(self) -> list[Any]:
        return list(self.names.get(self.entry["init_inputs"], list)() or [])

    def argument_names(self) -> list[str]:
        if self.suite is not None:
            return self.suite.argument_names()
        parameters = list(inspect.signature(self.reference_class.forward).parameters.values())[1:]
        return [
            parameter.name for parameter in parameters if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        ]
