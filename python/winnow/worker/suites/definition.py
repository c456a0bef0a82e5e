"""A definition of FlashInfer Trace or SOL-ExecBench."""

import inspect
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from winnow.worker import protocol
from winnow.worker.memory import dtype_name, is_real
from winnow.worker.suites import random_inputs
from winnow.worker.suites.random_inputs import Rule, Shape
from winnow.worker.suites.task import (
    UNWRITTEN,
    Function,
    Suite,
    Task,
    TensorSpec,
    Workload,
    as_scratch,
    perturbed,
)
from winnow.worker.user_code import load_module, refusal

_FLASHINFER_TOLERANCE = 0.01


def flashinfer_errors(got: Tensor, expected: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each element: whether it is beyond the tolerance, its absolute error, and its relative one."""
    error = (got - expected).abs()
    relative = error / (expected.abs() + 1e-8)
    return (error > _FLASHINFER_TOLERANCE) & (relative > _FLASHINFER_TOLERANCE), error, relative


def _is_fp4(spec: TensorSpec) -> bool:
    return spec["dtype"].startswith("float4")


def _dtype(spec: TensorSpec) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, "float4_e2m1fn_x2" if _is_fp4(spec) else spec["dtype"])
    return dtype


def shape_of(spec: TensorSpec, workload: Workload) -> Shape:
    axes = workload["axes"]
    return tuple(axes[axis] if axis in axes else int(axis) for axis in spec["shape"] or [])


def _stated(spec: TensorSpec, workload: Workload) -> dict[str, Any]:
    stated: dict[str, Any] = (workload["stated"].get("inputs") or {}).get(spec["name"]) or {}
    return stated | {"type": stated.get("type") or "random"}


def _check_blob(path: Path, workload: Workload) -> None:
    def refuse(why: str) -> None:
        raise refusal("incomplete", "problem", f"workload {workload['number']} needs {path}, which {why}")

    if not path.is_file():
        refuse("does not exist. Fetch the data set's blobs, or choose other --workloads")
    with path.open("rb") as file:
        if file.read(24) == b"version https://git-lfs.":
            refuse("is only a Git LFS pointer. Fetch it with `git lfs pull`")


def _read_blob(spec: TensorSpec, workload: Workload) -> Tensor:
    import safetensors  # Few problems need it.

    path, key = workload["blobs"][spec["name"]], _stated(spec, workload)["tensor_key"]
    try:
        with safetensors.safe_open(path, "pt") as file:
            tensor: Tensor = file.get_tensor(key)
    except safetensors.SafetensorError as error:
        raise refusal("incomplete", "problem", f"{path} does not give the tensor {key}: {error}") from None
    if (tensor.dtype, tensor.shape) != (_dtype(spec), shape_of(spec, workload)):
        found = f"{dtype_name(tensor.dtype)}{list(tensor.shape)}"
        wanted = f"{spec['dtype']}{list(shape_of(spec, workload))}"
        raise refusal(
            "incomplete", "problem", f"{key} in {path} is {found}, and {spec['name']} must be {wanted}"
        )
    return tensor


class Definition(Suite):
    """Forward gets the inputs, and then a tuple of buffers for a function that takes its outputs.

    So neither making those nor zeroing them is timed, as in the suites.
    """

    hidden_arguments = 1

    def __init__(self, task: Task, source: protocol.Source, device: torch.device, folder: str) -> None:
        names = vars(load_module("problem", source, folder, {}))
        for needed in filter(None, ("run", task["custom_inputs"])):
            if not callable(names.get(needed)):
                raise refusal(
                    "incomplete", "problem", f"the reference of {source['name']} does not define {needed}"
                )
        super().__init__(task, device, names["run"])
        listed, taken = self.argument_names(), list(inspect.signature(self.reference).parameters)
        if listed != taken and sorted(listed) == sorted(taken):
            orders = f"lists the inputs as {', '.join(listed)}, and run takes {', '.join(taken)}"
            raise refusal(
                "incomplete",
                "problem",
                f"{source['name']} {orders}. Were its keys sorted? Their order counts",
            )
        self._custom_inputs = names.get(task["custom_inputs"])
        self._is_sol = task["suite"] == "sol-execbench"
        for workload in task["workloads"]:
            for path in workload["blobs"].values():
                _check_blob(Path(path), workload)

    def declarations(self) -> Mapping[str, Any]:
        workloads = self.task["workloads"]
        domains = {
            position: rule.domain
            for position, spec in enumerate(self.task["inputs"])
            for workload in workloads
            if (rule := self._rule(spec, workload))
        }
        blobs = sorted({path for workload in workloads for path in workload["blobs"].values()})
        return {**super().declarations(), "INPUT_DOMAINS": domains, "DATA_FILES": blobs}

    def arguments(self, workload: Workload, varied: bool) -> list[Any]:
        specs = self.task["inputs"]
        custom = self._custom(workload)
        inputs = [self._input(spec, workload, custom) for spec in specs]
        if varied:
            inputs = [perturbed(spec["name"], value) for spec, value in zip(specs, inputs, strict=True)]
        return [*inputs, tuple(self._buffer(spec, workload) for spec in self.task["outputs"])]

    def caller(self, function: Function, takes_outputs: bool) -> Function:
        is_single, in_order = len(self.task["outputs"]) == 1, self._in_order

        def writing(*arguments: Any) -> Any:
            outputs = arguments[-1]
            function(*arguments[:-1], *outputs)
            return outputs[0] if is_single else outputs

        def returning(*arguments: Any) -> Any:
            result = function(*arguments[:-1])
            return result if is_single and isinstance(result, Tensor) else in_order(result)

        return writing if takes_outputs else returning

    def _in_order(self, result: Any) -> Any:
        """One tensor, or a tuple of several. What cannot be the outputs stays as it is, for the judge to name."""
        specs = self.task["outputs"]
        if isinstance(result, dict) and all(spec["name"] in result for spec in specs):
            result = [result[spec["name"]] for spec in specs]
        values = result if isinstance(result, tuple | list) else [result]
        if len(values) != len(specs):
            return result
        outputs = tuple(
            torch.tensor(value, dtype=_dtype(spec), device=self.device)
            if isinstance(value, int | float)
            else value
            for value, spec in zip(values, specs, strict=True)
        )
        return outputs[0] if len(specs) == 1 else outputs

    def _custom(self, workload: Workload) -> Mapping[str, Any]:
        stated = workload["stated"].get("inputs") or {}
        if self._custom_inputs is None or all(one.get("type") != "custom" for one in stated.values()):
            return {}
        scalars = {name: one["value"] for name, one in stated.items() if one.get("type") == "scalar"}
        made: Mapping[str, Any] = self._custom_inputs(workload["axes"] | scalars, self.device)
        return made

    def _input(self, spec: TensorSpec, workload: Workload, custom: Mapping[str, Any]) -> Any:
        stated = _stated(spec, workload)
        if stated["type"] == "scalar":
            return stated["value"]
        if stated["type"] == "random":
            return self.random_input(spec, workload)
        if stated["type"] == "custom" and spec["name"] not in custom:
            raise refusal("incomplete", "problem", f"{self.task['custom_inputs']} gives no {spec['name']}")
        value = custom[spec["name"]] if stated["type"] == "custom" else _read_blob(spec, workload)
        if not isinstance(value, Tensor):
            return value
        return value.item() if spec["shape"] is None and stated["type"] != "custom" else value.to(self.device)

    def _rule(self, spec: TensorSpec, workload: Workload) -> Rule | None:
        if spec["shape"] is None or not is_real(_dtype(spec)):
            return None
        if self.task["op_type"] == "sampling" and spec["name"] == "probs":
            return random_inputs.PROBABILITIES
        if not self._is_sol or _stated(spec, workload)["type"] != "random":
            return None
        return random_inputs.rule_by_name(spec["name"], spec["description"], shape_of(spec, workload))

    def random_input(self, spec: TensorSpec, workload: Workload) -> Any:
        shape = shape_of(spec, workload)
        if _is_fp4(spec):  # SOL-ExecBench's shapes count values, and FlashInfer's bytes.
            unpacked = shape if self._is_sol else (*shape[:-1], 2 * shape[-1])
            return random_inputs.packed_fp4(torch.randn(unpacked, device=self.device))
        if rule := self._rule(spec, workload):
            return rule.make(torch.empty(shape, dtype=_dtype(spec), device=self.device))
        values = random_inputs.random_tensor(shape, _dtype(spec), self.device)
        return values.item() if spec["shape"] is None else values

    def _buffer(self, spec: TensorSpec, workload: Workload) -> Tensor:
        """SOL-ExecBench promises zeros, and FlashInfer nothing."""
        shape, dtype = shape_of(spec, workload), _dtype(spec)
        size, byte = math.prod(shape) * dtype.itemsize, 0 if self._is_sol else UNWRITTEN
        return as_scratch(
            torch.full((size,), byte, dtype=torch.uint8, device=self.device).view(dtype).view(shape)
        )
