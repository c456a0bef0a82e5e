"""What the three suites have in common. src/problem/suite_task.hpp explains the task's fields."""

import abc
import functools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

import torch
from torch import Tensor

from winnow.worker import weights
from winnow.worker.memory import is_real

Function = Callable[..., Any]
_WEIGHT_LIKE = re.compile(r"weight|bias|gamma|beta|scale", re.IGNORECASE)
_ON_THE_CPU = {
    r"""(["'])cuda(:0)?\1""": r"\1cpu\1",
    r"\.cuda\(\)": ".cpu()",
    r"torch\.cuda\.synchronize\(\)": "None",
}
_SEEDS = 1 << 20  # Some tasks add the seed to their values, which a larger one would drown.
UNWRITTEN = 0xFF  # NaN in every float of 16 bits or more, and -1 in an integer.


class TensorSpec(TypedDict):
    name: str
    dtype: str
    shape: list[str] | None
    description: str


class Workload(TypedDict):
    number: int
    id: str
    stated: dict[str, Any]
    axes: dict[str, int]
    blobs: dict[str, str]
    timed: bool


class Task(TypedDict):
    suite: Literal["flashinfer", "sol-execbench", "gpumode"]
    name: str
    workloads: list[Workload]
    op_type: str
    custom_inputs: str
    inputs: list[TensorSpec]
    outputs: list[TensorSpec]
    files: dict[str, str]


def split_last_line(text: str, name: str) -> tuple[str, Any]:
    """The text before a last line NAME = r'JSON', and that JSON. Without such a line, the text and None."""
    before, _, line = text.rstrip().rpartition("\n")
    start = f"{name} = r'"
    return (before + "\n", json.loads(line[len(start) : -1])) if line.startswith(start) else (text, None)


def placed(text: str, device: torch.device) -> str:
    """References spell out their device. Nearly all else in them works on the CPU too."""
    for pattern, replacement in _ON_THE_CPU.items() if device.type == "cpu" else ():
        text = re.sub(pattern, replacement, text)
    return text


def as_scratch(tensor: Tensor) -> Tensor:
    """Marks an argument that is only there to be written: its values say nothing, and a result may lie in it."""
    vars(tensor)["is_winnow_scratch"] = True
    return tensor


def is_scratch(tensor: Tensor) -> bool:
    return "is_winnow_scratch" in vars(tensor)


def new_seed() -> int:
    """From PyTorch's generator, since Python's own is the same on all timed draws."""
    return int(torch.randint(_SEEDS, (), device="cpu"))


def perturbed(name: object, value: Any) -> Any:
    """A weight that is all ones, or a bias of zeros, would let a kernel pass that never reads it."""
    if not isinstance(value, Tensor) or not is_real(value.dtype) or value.numel() < 2:
        return value
    if not _WEIGHT_LIKE.search(str(name)) or "mask" in str(name) or is_scratch(value):
        return value
    if value.is_complex() or not torch.equal(*value.aminmax()):
        return value
    value = value.clone(memory_format=torch.contiguous_format)
    weights.perturb(value, new_seed())
    return value


class Suite(abc.ABC):
    """Makes a module of a function, and a problem's declarations of the workloads."""

    hidden_arguments = 0  # The last ones of forward, which are no inputs.
    takes_narrower_outputs = False  # Its checker compares values, whatever their dtype.

    def __init__(self, task: Task, device: torch.device, reference: Function) -> None:
        self.task = task
        self.device = device
        self.reference = reference

    @abc.abstractmethod
    def arguments(self, workload: Workload, varied: bool) -> Sequence[Any]:
        """Of forward: drawn as the suite does, or if `varied`, so that they show more faults."""

    @abc.abstractmethod
    def caller(self, function: Function, takes_outputs: bool) -> Function:
        """What calls the function with forward's arguments, by the suite's convention."""

    def argument_names(self) -> list[str]:
        return [spec["name"] for spec in self.task["inputs"]]

    def declarations(self) -> Mapping[str, Any]:
        sets = [functools.partial(self.arguments, workload) for workload in self.task["workloads"]]
        return {"INPUT_SETS": sets}


def module_class(call: Function) -> type[torch.nn.Module]:
    class Kernel(torch.nn.Module):
        forward = staticmethod(call)

    return Kernel
