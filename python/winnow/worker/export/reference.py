"""Describes the reference for an export: the calls that were judged, and what makes another module like it."""

import platform
import sys
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from winnow._capture.tensors import is_data
from winnow._shipped import checks, machine, stand_ins, trees
from winnow._shipped.fixed_inputs import is_corner_of
from winnow._shipped.kernel import tensor_at
from winnow.worker import protocol
from winnow.worker.export.cases import Case, gather_cases
from winnow.worker.export.layer_index import find_layer_index
from winnow.worker.export.observations import Observation, Observer, cannot, nodes
from winnow.worker.export.settings import Reads, describe_modules
from winnow.worker.export.verified_source import verified_source
from winnow.worker.inputs import assemble
from winnow.worker.memory import dtype_name
from winnow.worker.native import Message
from winnow.worker.operation import Handlers
from winnow.worker.reference.expected import Expected, copied
from winnow.worker.reference.role import Reference, draw_of
from winnow.worker.user_code import UserCode
from winnow.worker.weights import STATISTICS

_CARRIED_BYTES = 1 << 16  # Larger data is drawn anew by the package's test.


def _layout(tensor: Tensor) -> Message:
    dtype, shape, strides = trees.layout_of(tensor)
    return {"dtype": dtype_name(dtype), "shape": shape, "strides": strides}


def _state(model: nn.Module, device: torch.device) -> list[Message]:
    entries: list[Message] = []
    first: dict[int, int] = {}
    for index, (prefix, module) in enumerate(model.named_modules(remove_duplicate=False)):
        for attribute, value in {**module._parameters, **module._buffers, **vars(module)}.items():
            if isinstance(value, Tensor):
                name = f"{prefix}.{attribute}".lstrip(".")
                if value.layout != torch.strided:
                    raise cannot(f"{name} is sparse")
                place = {
                    "name": name,
                    "module": index,
                    "attribute": attribute,
                    "same_as": first.get(id(value)),
                    "learned": attribute in STATISTICS
                    or isinstance(value, nn.Parameter)
                    and value.is_floating_point(),
                }
                entries.append({**place, **_layout(value), "on_host": value.device != device})
                first.setdefault(id(value), len(entries) - 1)
    return entries


class _Arguments(nn.Module):
    def __init__(self, *given: Any) -> None:
        super().__init__()
        self.given = list(given)


class _Describer:
    def __init__(
        self, role: Reference, request: protocol.DescribeReference, archive: zipfile.ZipFile
    ) -> None:
        self._role = role
        self._names = role.problem.names
        self._archive = archive
        self._captured = self._names.get("CAPTURED")
        self._weights = draw_of(request["runs"][0])["weights"]
        self._model = role.model(self._weights)[0].module
        self._state = _state(self._model, role.device)
        self._observer = Observer(
            self._model, [entry["name"] for entry in self._state], self._names["__name__"]
        )
        self._observations = [*map(self._observe, request["runs"])]

    def _observe(self, run: str) -> Observation:
        expected = self._role.lookup(run)
        given = copied(expected.inputs)
        values = assemble(given.skeleton, given.views, given.storages)[0][: len(given.summary)]
        names = self._role.problem.argument_names()
        arguments = {
            names[at] if at < len(names) else f"argument {at}": value for at, value in enumerate(values)
        }
        seen = self._observer.observe(
            Observation(draw_of(run), given.chosen, arguments, expected.call.random, [])
        )
        seen.differentiable = self._differentiable(expected, seen.tensors)
        return seen

    def _describe_case(self, case: Case) -> Message:
        examples = {
            tuple(case.relations.numbers(seen.given.values)): seen for seen in reversed(case.observations)
        }
        first_of_each = [seen for seen in case.observations if any(seen is one for one in examples.values())]
        return {
            "text": case.text(),
            "tree": repr(case.tree()),
            "inputs": [
                entry | {"unvaried": self._unvaried(case, i)} for i, entry in enumerate(case.inputs())
            ],
            "examples": [
                {"numbers": case.relations.numbers(seen.given.values), **self._example(seen)}
                for seen in first_of_each
            ],
            "random": any(seen.random for seen in case.observations),
            "differentiable": sorted(
                set.intersection(*(set(seen.differentiable) for seen in case.observations))
            ),
            **case.results(),
        }

    def _unvaried(self, case: Case, index: int) -> Message | None:
        """The values of a recorded mask or position, if the judge has seen no others."""
        tensors = [seen.tensors[index] for seen in case.observations]
        largest = max(tensors, key=Tensor.numel)
        if not self._captured or largest.numel() == 0 or (largest.numel() > 3 and is_data(largest)):
            return None
        return self._stand_in(largest, False) if all(is_corner_of(one, largest) for one in tensors) else None

    def _differentiable(self, expected: Expected, inputs: list[Tensor]) -> list[int]:
        """The inputs and weights whose gradients were judged."""
        if (extras := expected.inputs.extras) is None:
            return []
        trained = {id(tensor_at(self._model, name)) for name, _ in extras["parameters"]}
        state = [tensor_at(self._model, entry["name"]) for entry in self._state]
        weights = [index for index, tensor in enumerate(state, len(inputs)) if id(tensor) in trained]
        return [position for position, _, _ in extras["inputs"]] + weights

    def _example(self, seen: Observation) -> Message:
        """The problem's own draw keeps whatever structure the values have. A recorded one is not in the package."""
        draw, inputs = seen.draw, seen.tensors
        example: Message = {"set": draw["input_set"], "seed": draw["seed"]}
        if draw["point"] is not None:
            example["chosen"] = seen.chosen
        if not self._captured and "popcorn_pri" not in self._role.problem.source["text"]:
            drawn: list[Tensor] = []
            tree = trees.split(checks.drawn_arguments(self._names, example, self._role.device), drawn)
            if tree == trees.split(tuple(seen.arguments.values()), []) and [t.shape for t in drawn] == [
                t.shape for t in inputs
            ]:
                return example
        return {"tensors": [self._stand_in(t, t.nbytes > _CARRIED_BYTES and is_data(t)) for t in inputs]}

    def _stand_in(self, tensor: Tensor, is_drawn: bool) -> Message:
        entry: Message = {"dtype": dtype_name(tensor.dtype), "shape": tensor.shape}
        if (
            is_drawn
            and tensor.is_floating_point()
            and tensor.numel()
            and (values := tensor.float()).isfinite().all()
        ):
            figures = {
                "mean": values.mean(),
                "std": values.std(correction=0),
                "min": values.min(),
                "max": values.max(),
            }
            return entry | {name: float(figure) for name, figure in figures.items()}
        entry["file"] = str(len(self._archive.namelist()))
        data = tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().tobytes()
        self._archive.writestr(zipfile.ZipInfo(entry["file"]), data, zipfile.ZIP_DEFLATED)
        return entry

    def _init_arguments(self) -> str | None:
        """As they were drawn, unless they are more than a tree can hold."""
        tensors: list[Tensor] = []
        recorder = self._role.problem.construct(_Arguments, self._weights["seed"], "constructor")
        tree = trees.split(recorder.given, tensors)
        return (
            None
            if tensors or any(node[0] in ("other", "record", "object", "class") for node in nodes(tree))
            else repr(tree)
        )

    def _reads(self) -> Reads:
        reads: Reads = defaultdict(set)
        for seen in self._observations:
            for owner, names in seen.reads.items():
                reads[owner] |= names
        return reads

    def facts(self) -> Message:
        model_class, dtype = self._role.problem.reference_class, self._role.problem.dtype
        parameters = dict(self._model.named_parameters())
        home = model_class.__bases__[0].__module__
        file = self._names["load_weights"]() if self._captured else {}
        cases, reads = gather_cases(self._observations), self._reads()
        index = find_layer_index(self._model, self._observations)
        kind = (model_class.__bases__[0] if self._captured else model_class).__name__
        modules = describe_modules(self._model, reads, kind, index.settings if index else ())
        described = [*map(self._describe_case, cases)]
        unvaried = {entry["name"] for case in described for entry in case["inputs"] if entry["unvaried"]}
        return {
            "source": verified_source(self._model, modules, self._state, cases, index),
            "captured": self._captured,
            "home": home if self._captured and home != self._names["__name__"] else None,
            "autocast": self._captured and self._captured["autocast"],
            "seed": self._weights["seed"],
            "cast": dtype and dtype_name(dtype),
            "init_arguments": self._init_arguments(),
            "modes": [module.training for module in self._model.modules()],
            "modules": modules,
            "state": self._state,
            "weights_file": {
                name: self._stand_in(tensor, name in parameters) for name, tensor in file.items()
            },
            "classes": self._observer.classes,
            "cases": described,
            "unvaried_inputs": sorted(unvaried),
            "software": machine.software(),
            "processor": platform.machine(),
        }


def _describe(role: Reference, request: protocol.DescribeReference) -> protocol.Described:
    if request["name"] in sys.stdlib_module_names:
        raise cannot(f"the name {request['name']} belongs to Python's standard library")
    with zipfile.ZipFile(Path(request["folder"], stand_ins.ARCHIVE), "w") as archive, UserCode("problem"):
        facts = _Describer(role, request, archive).facts()
    files = [] if facts["captured"] else [*map(str, role.problem.names.get("DATA_FILES", []))]
    return {"facts": facts, "data_files": files, "processor_features": sorted(machine.processor_features())}


def handlers(role: Reference) -> Handlers:
    return protocol.DESCRIBE_REFERENCE.served_by(lambda request: _describe(role, request))
