"""Watches a submodule while its model runs."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from winnow._capture.blueprint import Blueprint, autocast_now
from winnow._capture.calls import Call, Convention, convention_of, record_call
from winnow._capture.namespace import Namespace, Unsavable
from winnow._model_state import Arguments, cuda_devices, left_as_it_was, spare_copy
from winnow.errors import UsageError

_MOST_SHAPES = 32  # As many INPUT_SETS as the judge takes.


@dataclass
class Sample:
    """The first call, which the rebuilt module has to repeat."""

    arguments: Arguments
    devices: list[torch.device]
    random_states: list[Tensor]  # The CPU's, and then each device's.
    outputs: list[Tensor] | None = None


@dataclass
class Recording:
    name: str
    model_class: str
    names: Namespace
    blueprint: Blueprint
    autocast: tuple[str, str] | None
    calls: list[Call]
    convention: Convention
    sample: Sample


def output_tensors(result: object) -> list[Tensor]:
    return [leaf.detach().clone() for leaf in tree_leaves(result) if isinstance(leaf, Tensor)]


def _argument_error(label: str, reason: Unsavable) -> UsageError:
    is_cache = "cache" in str(reason).lower() or "past" in reason.place
    remedy = (
        "Call the model with use_cache=False"
        if is_cache
        else "Tensors, numbers, strings, None, and tuples, lists, dicts and dataclasses of those can be. "
        "Capture a module inside this one, or around it"
    )
    return UsageError(f"cannot capture {label}: its argument {reason}, which cannot be saved. {remedy}.")


class _Recorder:
    def __init__(self, module: nn.Module, label: str) -> None:
        self.names = Namespace()
        self.calls: list[Call] = []
        self.first: tuple[Blueprint, tuple[str, str] | None, Sample] | None = None
        self.error: UsageError | None = None
        self._module = module
        self._label = label
        self._depth = 0

    def before(self, _: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._depth += 1
        if self._depth > 1:
            return
        try:
            call = record_call(self._module.forward, args, kwargs, self.names)
        except Unsavable as reason:
            self.error = _argument_error(self._label, reason)
            raise self.error from None
        if all(call.shape() != known.shape() for known in self.calls):
            self.calls.append(call)
        if self.first is None:
            sample = self._sample((args, kwargs))
            self.first = (self._blueprint(on_gpu=bool(sample.devices)), autocast_now(), sample)

    def after(self, _: nn.Module, args: object, result: object) -> None:
        self._depth -= 1
        if self._depth == 0 and self.first and self.first[2].outputs is None:
            self.first[2].outputs = output_tensors(result)

    def _blueprint(self, on_gpu: bool) -> Blueprint:
        try:
            return Blueprint(self._module, self.names, self._label, on_gpu)
        except Unsavable as reason:
            self.error = UsageError(f"cannot capture {self._label}: {reason}")
            raise self.error from None

    def _sample(self, arguments: Arguments) -> Sample:
        devices = cuda_devices(self._module, arguments)
        states = [torch.get_rng_state(), *map(torch.cuda.get_rng_state, devices)]
        return Sample(spare_copy(arguments), devices, states)


def _never_called(label: str, module: nn.Module, called: list[str]) -> UsageError:
    advice = (
        f"These modules in it were: {', '.join(called[:5])}"
        if called
        else "Use a batch that reaches it. A module whose parent only borrows its weights, or calls its "
        "forward directly, cannot be captured by itself"
    )
    return UsageError(f"{label} ({type(module).__name__}) was never called while the model ran. {advice}.")


def record(
    model: nn.Module, name: str, module: nn.Module, arguments: Arguments, earlier: Callable[[str], list[Call]]
) -> Recording:
    """`earlier` gives the calls that were recorded before, for a blueprint's identity."""
    label = name or type(model).__name__
    recorder = _Recorder(module, label)
    called: dict[str, None] = {}
    # Between the user's own hooks, so that these see what forward sees.
    hooks = [
        module.register_forward_pre_hook(recorder.before, with_kwargs=True),
        module.register_forward_hook(recorder.after, prepend=True),
    ]
    if type(module).forward is nn.Module.forward:  # A container, such as a ModuleList.
        for inner, child in module.named_children():
            hooks.append(
                child.register_forward_pre_hook(lambda *_, at=f"{name}.{inner}": called.setdefault(at))
            )
    try:
        with left_as_it_was(model, cuda_devices(model, arguments)):
            args, kwargs = spare_copy(arguments)
            model(*args, **kwargs)
    finally:
        for hook in hooks:
            hook.remove()
    if recorder.error:  # The model has caught it.
        raise recorder.error
    if recorder.first is None:
        raise _never_called(label, module, [*called])

    blueprint, autocast, sample = recorder.first
    calls = earlier(blueprint.identity)
    if any(call.needs_names for call in calls) and not any(call.needs_names for call in recorder.calls):
        raise UsageError(
            f"{label} took other kinds of arguments before: capture this batch into another folder"
        )
    calls += [call for call in recorder.calls if all(call.shape() != known.shape() for known in calls)]
    if len(calls) > _MOST_SHAPES:
        warnings.warn(f"{label} has {len(calls)} shapes, and the first {_MOST_SHAPES} are kept", stacklevel=3)
        del calls[_MOST_SHAPES:]
    try:
        convention = convention_of(module.forward, calls, recorder.names)
    except Unsavable as reason:
        raise UsageError(f"cannot capture {label}: {reason}, which cannot be saved") from None
    return Recording(
        name, type(model).__name__, recorder.names, blueprint, autocast, calls, convention, sample
    )
