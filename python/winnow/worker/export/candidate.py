"""What an export has to learn in the sandbox: how the candidate holds its weights, and whether the package works."""

import copy
import importlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn

from winnow._shipped import checks, trees
from winnow._shipped.contract import Case, Contract
from winnow._shipped.extensions import CppExtension
from winnow._shipped.kernel import tensor_at
from winnow.worker import protocol
from winnow.worker.export.inlining import check_inlining
from winnow.worker.operation import Handlers
from winnow.worker.sandboxed.role import Sandboxed
from winnow.worker.user_code import UserCode

_CALLS_COMPARED = 3

_libraries: dict[str, str] = {}  # By the key under which the package will look for each.


def _watch_builds(role: Sandboxed) -> protocol.Nothing:
    served = vars(sys.modules["torch.utils.cpp_extension"])
    originals = {name: served[name] for name in ("load_inline", "load")}

    def provide(function: str, key: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        built = originals[function](*args, **kwargs)
        _libraries[key] = built if isinstance(built, str) else built.__file__
        return built

    watcher = CppExtension(provide)
    for names in (served, role.problem.names):
        names.update(
            {name: getattr(watcher, name) for name in originals if names.get(name) is originals[name]}
        )
    return {}


def _holds(own: Tensor, original: Tensor) -> bool:
    """Whether the one can stand for the other, as it is or through a view."""
    same_order = (
        trees.layout_of(own) == trees.layout_of(original) or own.is_contiguous() and original.is_contiguous()
    )
    alike = (own.dtype, own.device, own.numel()) == (original.dtype, original.device, original.numel())
    return same_order and alike and torch.equal(own.flatten().nan_to_num(), original.flatten().nan_to_num())


def _links(
    candidate: nn.Module, reference: nn.Module, contract: Contract, pairs: dict[str, str]
) -> list[protocol.Link]:
    """Of the tensors that the judge has paired, those that can be the reference's very own."""
    places = [
        (f"{prefix}.{attribute}".lstrip("."), value)
        for prefix, module in candidate.named_modules()
        for attribute, value in {**module._parameters, **module._buffers, **vars(module)}.items()
    ]
    links: list[protocol.Link] = []
    for index, name in enumerate(contract.state_names):
        if name in pairs and _holds(
            own := tensor_at(candidate, pairs[name]), original := tensor_at(reference, name)
        ):
            shape = None if own.shape == original.shape else [*own.shape]
            links += [
                {"name": place, "state": index, "shape": shape} for place, value in places if value is own
            ]
    return links


class _HandOvers:
    """Finds the cases in which the candidate only calls the reference, as a kernel for decoding does for prompts."""

    def __init__(self, candidate: nn.Module, reference: nn.Module) -> None:
        self.own: set[Case] = set()  # The others.
        self._candidate = candidate
        self._kind = type(reference)
        ours, theirs = (
            [
                (type(part), [*vars(part)], len(part._forward_hooks), len(part._forward_pre_hooks))
                for part in root.modules()
            ]
            for root in (candidate, reference)
        )
        self._has_own_parts = ours[1:] != theirs[1:]

    def call(self, case: Case, arguments: tuple[Any, ...]) -> Any:
        forward, results = self._kind.forward, []

        def noting(module: nn.Module, *given: Any, **named: Any) -> Any:
            result = forward(module, *given, **named)
            if module is self._candidate and [*map(id, given)] == [*map(id, arguments)]:
                results.append(result)
            return result

        with mock.patch.object(self._kind, "forward", noting):
            result = self._candidate(*arguments)
        if self._has_own_parts or not any(result is one for one in results):
            self.own.add(case)
        return result


def _share_memory(case: Case, results: list[Any]) -> bool:
    memories: list[int] = []
    for result in results:
        outputs: dict[int, Tensor] = {}
        trees.gather(case.output_tree, result, outputs)
        memories += {output.untyped_storage().data_ptr() for output in outputs.values() if output.numel()}
    return len(set(memories)) < len(memories)


def _inspect(role: Sandboxed, request: protocol.InspectCandidate) -> protocol.Inspected:
    contract, problem = Contract(Path(request["folder"])), role.problem
    candidate = role.instances[request["instance"]].model
    reference = problem.construct(problem.reference_class, contract.facts["seed"], "constructor")
    problem.place(reference, True, "constructor")
    with UserCode("forward"):
        links = _links(candidate, reference, contract, request["pairs"])
        classes = {
            name: getattr(importlib.import_module(home), name) if home else problem.names.get(name)
            for name, home in contract.facts["classes"].items()
        }
        hand_overs = _HandOvers(candidate, reference)
        reuses_outputs = False
        for case in contract.cases:
            for example in case.examples:  # Each may build an extension of its own.
                inputs = checks.example_inputs(contract, problem.names, case, example, role.device)
                calls = (
                    trees.join(case.tree, copy.deepcopy(inputs), classes, example["numbers"])
                    for _ in range(_CALLS_COMPARED)
                )
                reuses_outputs |= _share_memory(case, [hand_overs.call(case, given) for given in calls])
    return {
        "links": links,
        "reuses_outputs": reuses_outputs,
        "modes": [module.training for module in candidate.modules()],
        "libraries": _libraries,
        "handed_over": [
            case.index for case in contract.cases if hand_overs.own and case not in hand_overs.own
        ],
    }


def _try_package(request: protocol.TryPackage) -> protocol.Tried:
    """As its user would, who has no winnow. The answer says what went wrong, if anything."""
    sys.path.insert(0, request["folder"])
    with UserCode("forward"):
        package = importlib.import_module(request["name"])._package
        if package.contract.captured:  # What the model's own code imports, its user has.
            package.sources  # noqa: B018
    hidden = {name: module for name, module in sys.modules.items() if name.partition(".")[0] == "winnow"}
    unimportable: Any = dict.fromkeys(hidden)
    sys.modules.update(unimportable)
    try:
        with UserCode("forward"):
            own_checks = importlib.import_module(f"{request['name']}._runtime.checks")
            package.contract.facts["weights"] = request["weights"]
            torch.backends.cudnn.allow_tf32 = False
            check = {"check_inlining": check_inlining}.get(request["check"]) or getattr(
                own_checks, request["check"]
            )
            try:
                return {"mismatch": None, "learned": check(package, *request["arguments"]) or {}}
            except own_checks.Mismatch as mismatch:
                return {"mismatch": str(mismatch), "learned": {}}
    finally:
        sys.modules.update(hidden)


def handlers(role: Sandboxed) -> Handlers:
    return {
        **protocol.WATCH_BUILDS.served_by(lambda _: _watch_builds(role)),
        **protocol.INSPECT_CANDIDATE.served_by(lambda request: _inspect(role, request)),
        **protocol.TRY_PACKAGE.served_by(_try_package),
    }
