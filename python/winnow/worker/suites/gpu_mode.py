"""A task of GPU MODE."""

import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from winnow.worker import protocol
from winnow.worker.suites.task import (
    UNWRITTEN,
    Function,
    Suite,
    Task,
    Workload,
    as_scratch,
    new_seed,
    perturbed,
    placed,
)
from winnow.worker.user_code import load_module, refusal

_NEEDED = ("generate_input", "ref_kernel", "check_implementation")


def _bytes_of(tensor: Tensor) -> Tensor:
    return tensor.new_empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())


class _Unwritten(TorchFunctionMode):
    """Finds the tensors that were allocated and never written, such as a buffer for the output."""

    def __init__(self) -> None:
        super().__init__()
        self._addresses: set[int] = set()

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if getattr(func, "__name__", "") in ("empty", "empty_like", "empty_strided", "new_empty"):
            self._addresses.add(_bytes_of(result).fill_(UNWRITTEN).data_ptr())
        return result

    def mark_among(self, data: Any) -> None:
        for tensor in (leaf for leaf in tree_leaves(data) if isinstance(leaf, Tensor)):
            memory = _bytes_of(tensor)
            if memory.data_ptr() in self._addresses and bool((memory == UNWRITTEN).all()):
                as_scratch(tensor)


def _with_perturbed_weights(value: Any) -> Any:
    if type(value) is dict:
        return {key: perturbed(key, _with_perturbed_weights(item)) for key, item in value.items()}
    return type(value)(map(_with_perturbed_weights, value)) if type(value) in (list, tuple) else value


def _data_of(arguments: Sequence[Any]) -> Any:
    return arguments[0] if len(arguments) == 1 else tuple(arguments)


class GpuModeTask(Suite):
    """The items of `data` are forward's arguments, so that each can be varied and named on its own."""

    takes_narrower_outputs = True

    def __init__(self, task: Task, source: protocol.Source, device: torch.device, folder: str) -> None:
        modules = Path(folder, "task_modules")
        modules.mkdir(exist_ok=True)
        for name, text in task["files"].items():
            (modules / Path(name).name).write_text(placed(text, device), encoding="utf-8")
        sys.path.insert(0, str(modules))
        importlib.invalidate_caches()
        module = load_module("problem", source, folder, {})
        sys.modules["reference"] = module
        if missing := [name for name in _NEEDED if not callable(vars(module).get(name))]:
            lacks = f"the reference.py of {source['name']} does not define {' or '.join(missing)}"
            raise refusal("incomplete", "problem", f"{lacks}, so only the task's own script can judge it")
        super().__init__(task, device, module.ref_kernel)
        self._generate, self._check = module.generate_input, module.check_implementation

    def declarations(self) -> Mapping[str, Any]:
        return {**super().declarations(), "check_outputs": lambda inputs, got, _: self.objection(inputs, got)}

    def arguments(self, workload: Workload, varied: bool) -> list[Any]:
        case = workload["stated"]
        if not varied:
            return self.generated(case)
        if "seed" in case:
            case = case | {"seed": new_seed()}
        return list(map(_with_perturbed_weights, self.generated(case)))

    def generated(self, case: Mapping[str, Any]) -> list[Any]:
        with _Unwritten() as unwritten:
            data = self._generate(**case)
        unwritten.mark_among(data)
        return list(data) if type(data) is tuple and len(data) > 1 else [data]

    def caller(self, function: Function, takes_outputs: bool) -> Function:
        """Submissions keep packed weights in the dicts of `data`, which a ranked run makes anew for each call."""
        return lambda *given: function(_data_of([dict(one) if type(one) is dict else one for one in given]))

    def unranked_caller(self, function: Function) -> Function:
        return lambda *arguments: function(_data_of(arguments))

    def objection(self, arguments: Sequence[Any], output: Any) -> str | None:
        """A checker gives whether it passed and a message, or in older tasks only what is wrong."""
        said = self._check(_data_of(arguments), output)
        passed, message = said if isinstance(said, tuple) else (not said, said)
        return None if passed else str(message or "the task's checker rejects the output")
