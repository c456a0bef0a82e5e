"""Runs the reference on a draw: as it is, in float64, and with nudged inputs."""

import contextlib
import copy
import inspect
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy
import torch
from torch import Tensor

from winnow._held import is_mutable, places
from winnow.worker import native, passes, protocol, ranks, staged, weights
from winnow.worker.dispatch import watching
from winnow.worker.inputs import Inputs, assemble
from winnow.worker.memory import array_of, dtype_name, is_real, scalar_count
from winnow.worker.native import Message, Span
from winnow.worker.outputs import Outputs, layouts, with_leaves
from winnow.worker.problem import Problem, seed_all
from winnow.worker.reference import nudges, variants
from winnow.worker.reference.float64 import WideCasts
from winnow.worker.reference.operation_count import only_elementwise
from winnow.worker.user_code import UserCode, UserError


def _doubled(tensor: Tensor) -> Tensor:
    """Always a copy."""
    if not is_real(tensor.dtype):
        return tensor.clone()
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64, copy=True)


def _kept(output: Tensor) -> Tensor:
    """A copy, since an output may be a buffer that the next call overwrites. A huge one has no room for that."""
    if output.nbytes > 1 << 30 and output.is_contiguous():
        return output.detach()
    return output.detach().clone(memory_format=torch.contiguous_format)


@contextlib.contextmanager
def _default_dtype(dtype: torch.dtype) -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


def _random_state(device: torch.device) -> list[Any]:
    states = [torch.get_rng_state()] + ([torch.cuda.get_rng_state()] if device.type == "cuda" else [])
    numpy_position = numpy.random.get_state(legacy=False)["state"]["pos"]
    return [*(state.numpy().tobytes() for state in states), random.getstate(), numpy_position]


def _holds_closures(module: torch.nn.Module) -> bool:
    """In a deep copy, `self.f = lambda x: self.layer(x)` still calls the original's layer."""
    return any(
        inspect.isfunction(value) and value.__closure__
        for part in module.modules()
        for value in vars(part).values()
    )


@dataclass
class Call:
    structure: str
    headers: list[protocol.OutputHeader]
    outputs: list[Tensor]
    storages: list[Tensor]  # As the call left them.
    layouts: str
    random: bool
    carried: list[str]
    roles: list[protocol.TargetRole]
    seconds: float
    result: Any  # As forward gave it, with the tensors of `outputs`. Only if it was asked for.


class Model:
    """One instance of the reference. `rebuild` makes another just like it."""

    def __init__(
        self,
        module: torch.nn.Module,
        device: torch.device,
        check_buffers: bool = False,
        rebuild: Callable[[], torch.nn.Module] | None = None,
    ) -> None:
        self.module = module
        self._rebuild = rebuild if _holds_closures(module) else None
        self.state = weights.state_of(module)
        self._device = device
        self._check_buffers = check_buffers
        self._snapshot = weights.Snapshot(self.state, with_statistics=check_buffers)
        self._double: Model | None = None
        self.casts_inside = True  # Until a run in float64 has shown otherwise.
        self._sums: bool | None = None

    def size(self) -> int:
        return sum(slot.tensor.nbytes for slot in self.state.values())

    def sums(self, inputs: Inputs, seed: int) -> bool:
        """Whether it does more than elementwise work. Ranks must not be stopped halfway, so they count as such."""
        if self._sums is None:
            self._sums = True
            try:
                if ranks.place.size == 1:
                    self.call(copied(inputs), seed, watching(only_elementwise))
                    self._sums = False
            except UserError as error:
                if error.fault["fatal"]:
                    raise
        return self._sums

    def double(self) -> "Model":
        if self._double is None:
            with UserCode("forward"):
                module = self._rebuild() if self._rebuild else copy.deepcopy(self.module)
                for slot in weights.state_of(module).values():
                    slot.tensor.data = _doubled(slot.tensor.data)
            self._double = Model(module, self._device, self._check_buffers)
        return self._double

    def call(
        self,
        inputs: Inputs,
        seed: int,
        watch: contextlib.AbstractContextManager[Any] | None = None,
        stand_in: passes.Forward | None = None,
        keep_result: bool = False,
    ) -> Call:
        """The model may change `inputs`."""
        arguments, tensors = assemble(inputs.skeleton, inputs.views, inputs.storages)
        seed_all(seed, self._device)
        random_before = _random_state(self._device)
        forward = self.module if stand_in is None else stand_in
        if inputs.extras is not None:
            forward = passes.Passes(self.module, self.state, inputs.extras, arguments)
        with UserCode("forward"):
            try:
                start = time.perf_counter()
                with watch or contextlib.nullcontext():
                    result = forward(*arguments)
                outputs = Outputs(result, self._device)
                native.synchronize()
                seconds = time.perf_counter() - start
                copies = [_kept(leaf.tensor) for leaf in outputs.leaves]
            finally:
                carried = self._snapshot.changed()
                self._snapshot.restore(carried)
        scratch = inputs.scratch()
        given = [storage for index, storage in enumerate(inputs.storages) if index not in scratch]
        headers = [leaf.header(given) for leaf in outputs.leaves]
        is_random = _random_state(self._device) != random_before
        roles = [leaf.role for leaf in outputs.leaves]
        return Call(
            outputs.structure,
            headers,
            copies,
            inputs.storages,
            layouts(tensors),
            is_random,
            carried,
            roles,
            seconds,
            with_leaves(result, iter(copies)) if keep_result else None,
        )


@dataclass
class Target:
    """A tensor that the candidate has to match: an output, a gradient, or an input or buffer that the reference changes."""

    name: str
    role: protocol.TargetRole
    reference: Tensor
    exact: Tensor
    storage: int | None = None
    spread: Tensor | None = None

    def to_native(self) -> Message:
        return {
            "count": scalar_count(self.reference),
            "reference": array_of(self.reference),
            "exact": array_of(self.exact),
            "spread": 0 if self.spread is None else self.spread.data_ptr(),
        }


@dataclass
class Expected:
    inputs: Inputs
    call: Call
    targets: list[Target]
    inexact_because: str | None = None
    float64_seconds: float = 0
    has_spread: bool = False
    narrow_types: set[torch.dtype] = field(default_factory=set)  # Of the casts inside the reference.
    unjudged: set[int] = field(default_factory=set)  # The storages in which a call may leave anything.

    def size(self) -> int:
        held = [*self.inputs.storages]
        for target in self.targets:
            held += [target.reference, target.exact] + ([] if target.spread is None else [target.spread])
        return sum({tensor.data_ptr(): tensor.nbytes for tensor in held}.values())

    def matching(self, other: Call) -> list[Tensor] | None:
        """The other call's tensor for each target, or None if it has other shapes."""
        if [output.shape for output in other.outputs] != [output.shape for output in self.call.outputs]:
            return None
        return other.outputs + [
            other.storages[target.storage] for target in self.targets if target.storage is not None
        ]


def copied(inputs: Inputs) -> Inputs:
    return inputs.with_storages(lambda _, storage: storage.clone())


def add_extras(problem: Problem, model: Model, inputs: Inputs, draw: protocol.Draw, backward: bool) -> Inputs:
    """Finds out what there is to judge on this draw besides forward's result."""
    buffers = [
        name for name, slot in model.state.items() if slot.is_buffer and problem.declared.check_buffers
    ]
    names = problem.argument_names()
    holders = [
        (position, names[position] if position < len(names) else f"input {position}")
        for position, argument in enumerate(assemble(inputs.skeleton, inputs.views, inputs.storages)[0])
        if any(is_mutable(place.value) for place in places({"": argument}))
    ]
    if not backward and not buffers and not holders:
        return inputs
    finder, carried = passes.GradientFinder(model.module, names, _has_gradient), []
    if backward or buffers:
        carried = model.call(copied(inputs), draw["call_seed"], stand_in=finder if backward else None).carried
    shapes = {name: list(slot.tensor.shape) for name, slot in model.state.items()}
    trained = [
        name for name, slot in model.state.items() if slot.tensor.requires_grad and slot.tensor.is_leaf
    ]
    extras: staged.Extras = {
        "inputs": finder.inputs,
        "outputs": list(finder.outputs),
        "parameters": [(name, shapes[name]) for name in trained if backward],
        "buffers": [(name, shapes[name]) for name in buffers if name in carried],
        "unchanged": [name for name in buffers if name not in carried],
        "holders": holders,
    }
    if backward:
        seed_all(draw["seed"] + 2, problem.device)
        outputs = list(finder.outputs.values())
        inputs = inputs.with_hidden_argument(
            passes.draw_output_gradients(outputs, transposed=draw["factor"] < 0)
        )
    return replace(inputs, extras=extras)


def _has_gradient(tensor: Tensor) -> bool:
    """Nobody trains a mask or a label. A few values may be anything."""
    if tensor.layout != torch.strided or not is_real(tensor.dtype):
        return False
    return tensor.numel() <= 3 or variants.is_data(tensor.flatten().contiguous())


def _changed_input(inputs: Inputs, storage: int, after: Tensor) -> Target:
    """It has the name and the shape of the tensor over that storage, so that a fault can be found in a cache."""
    arguments, tensors = assemble(inputs.skeleton, inputs.views, inputs.storages)
    view, tensor = next(
        pair for pair in zip(inputs.views, tensors, strict=True) if pair[0].storage == storage
    )
    holders = {
        name: arguments[position] for position, name in (inputs.extras["holders"] if inputs.extras else [])
    }
    name = next((place.name for place in places(holders) if place.value is tensor), f"input {view.argument}")
    if tensor.is_contiguous() and tensor.numel() == after.numel():
        after = after.view(tensor.shape)
    return Target(f"{name} after the call (the reference changes it)", "input", after, after, storage=storage)


def compute(problem: Problem, model: Model, inputs: Inputs, seed: int, use_float64: bool) -> Expected:
    call = model.call(copied(inputs), seed, keep_result=problem.declared.check_outputs is not None)
    targets = [
        Target(header["name"], role, output, output)
        for header, role, output in zip(call.headers, call.roles, call.outputs, strict=True)
    ]
    pairs = list(zip(call.storages, inputs.storages, strict=True))
    changes = native.count_differences(
        [Span(after.data_ptr(), after.nbytes, before.data_ptr()) for after, before in pairs]
    )
    # A cache may hold already what the reference writes, and a right kernel then changes its last bits.
    changed = [index for index, (after, _) in enumerate(pairs) if changes[index] or after._version > 0]
    # A suite declares its outputs. What its reference leaves in an input is by the way.
    unjudged = inputs.scratch() | set(changed if problem.suite else ())
    targets += [_changed_input(inputs, index, pairs[index][0]) for index in changed if index not in unjudged]
    call.storages = []
    del pairs

    expected = Expected(inputs, call, targets, unjudged=unjudged)
    if ranks.on_any(call.random):
        expected.inexact_because = "the reference draws random numbers, which differ in float64"
    elif not use_float64:
        expected.inexact_because = "the reference is too slow or too large for float64"
    elif ranks.on_any(any(is_real(tensor.dtype) for tensor in [*inputs.storages, *call.outputs])):
        start = time.perf_counter()
        expected.inexact_because = _add_exact(expected, model, seed)
        expected.float64_seconds = time.perf_counter() - start
    return expected


def _run_in_float64(expected: Expected, model: Model, seed: int) -> list[Tensor] | None:
    def run(watch: contextlib.AbstractContextManager[Any] | None) -> list[Tensor] | None:
        with UserCode("forward"):
            inputs = expected.inputs.with_storages(lambda _, storage: _doubled(storage))
        return expected.matching(model.double().call(inputs, seed, watch))

    if not model.casts_inside:
        return run(None)
    casts = WideCasts()
    try:
        exact = run(casts)
    except UserError as error:
        if error.fault["fatal"] or error.fault["kind"] == "out_of_memory":
            raise
        return run(None)  # Its casts then stay, and the rest is still more exact.
    model.casts_inside = casts.needed
    expected.narrow_types = casts.narrow_types
    return exact


def _add_exact(expected: Expected, model: Model, seed: int) -> str | None:
    """Gives the reason if it cannot."""
    try:
        model.double()  # Its constructor may run again, and needs the usual default.
        with _default_dtype(torch.float64):
            exact = _run_in_float64(expected, model, seed)
    except UserError as error:
        if error.fault["fatal"]:
            raise
        return f"the reference fails in float64 ({error.fault['message'].splitlines()[0][:150]})"
    if exact is None:
        return "the reference gives other shapes in float64"
    for target, tensor in zip(expected.targets, exact, strict=True):
        same_kind = is_real(tensor.dtype) and tensor.is_complex() == target.reference.is_complex()
        if same_kind if is_real(target.reference.dtype) else tensor.dtype == target.reference.dtype:
            target.exact = tensor
    return None


def add_spread(problem: Problem, model: Model, expected: Expected, seed: int, nudge: protocol.Nudge) -> None:
    """Finds how far each element of the reference moves when its inputs are nudged.

    The nudges come in opposite pairs, so a near tie that one of them leaves alone is all but sure to be flipped
    by the other.
    """
    for target in expected.targets:
        target.spread = torch.zeros(
            scalar_count(target.reference), dtype=torch.float32, device=problem.device
        )
    expected.has_spread = True
    discrete = [target for target in expected.targets if not is_real(target.reference.dtype)]
    for target in discrete:
        native.operate("widen", {"rerun": array_of(target.exact), "expected": target.to_native()})
    for rerun in range(nudge["reruns"]):
        seed_all(seed + rerun // 2, problem.device)
        sign = 1 if rerun % 2 else -1
        _widen_spread(
            expected, model, nudges.nudged(expected.inputs, nudge["size"], sign, bool(discrete)), seed
        )
    for sign in (1, -1):
        inputs = copied(expected.inputs)
        close_calls = nudges.CloseCalls(inputs, nudge["size"], sign)
        _widen_spread(expected, model, inputs, seed, watching(close_calls))
        if not ranks.on_any(close_calls.met_any):
            break


def _widen_spread(
    expected: Expected,
    model: Model,
    inputs: Inputs,
    seed: int,
    watch: contextlib.AbstractContextManager[Any] | None = None,
) -> None:
    try:
        tensors = expected.matching(model.call(inputs, seed, watch))
    except UserError as error:
        if error.fault["fatal"]:
            raise
        return
    for target, tensor in zip(expected.targets, tensors or [], strict=False):
        if tensor.dtype == target.reference.dtype:
            native.operate("widen", {"rerun": array_of(tensor), "expected": target.to_native()})


def objection(problem: Problem, expected: Expected, outputs: list[Tensor]) -> str | None:
    """What the problem's own check_outputs says of these. It gets copies, and may change them."""
    assert problem.declared.check_outputs is not None
    inputs, form = copied(expected.inputs), expected.call.result
    arguments = assemble(inputs.skeleton, inputs.views, inputs.storages)[0][: len(inputs.summary)]
    with UserCode("forward"):
        got, wanted = (
            with_leaves(form, map(Tensor.clone, side)) for side in (outputs, expected.call.outputs)
        )
        said = problem.declared.check_outputs(list(arguments), got, wanted)
        native.synchronize()
        return None if said is None else str(said).encode(errors="replace").decode()


def describe_targets(expected: Expected, relative: float) -> list[protocol.Target]:
    return [
        {
            "name": target.name,
            "role": target.role,
            "dtype": dtype_name(target.reference.dtype),
            "count": scalar_count(target.reference),
            "bytes": target.reference.nbytes,
            "scale": native.operate("measure_scale", {"expected": target.to_native(), "relative": relative}),
        }
        for target in expected.targets
    ]
