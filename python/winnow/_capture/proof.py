"""Checks that a problem file rebuilds a module that computes what the user's did."""

import sys
from pathlib import Path
from types import ModuleType

import torch
from torch import Tensor

from winnow._capture.calls import positional_names
from winnow._capture.recorder import Recording, output_tensors
from winnow.errors import UsageError

_RELATIVE = 1e-2  # The same operators ran, but some add in no fixed order.


def _agree(got: Tensor, wanted: Tensor) -> bool:
    if got.shape != wanted.shape or got.dtype != wanted.dtype:
        return False
    got, wanted = (torch.view_as_real(t) if t.is_complex() else t for t in (got.cpu(), wanted.cpu()))
    got, wanted = got.double().nan_to_num(0, 0, 0), wanted.double().nan_to_num(0, 0, 0)
    return bool((got - wanted).norm() <= _RELATIVE * wanted.norm())


def _rerun(problem: Path, recording: Recording) -> list[Tensor]:
    module = ModuleType("winnow_captured")
    module.__file__ = str(problem)
    sample = recording.sample
    sys.modules[module.__name__] = module  # A dataclass looks its module up.
    try:
        with torch.no_grad(), torch.random.fork_rng(sample.devices):
            exec(
                compile(problem.read_text(encoding="utf-8"), problem.name, "exec", dont_inherit=True),
                vars(module),
            )
            for inputs in getattr(module, "INPUT_SETS", [module.get_inputs]):
                inputs()
            model = module.Model().to(sample.devices[0] if sample.devices else "cpu")
            args, kwargs = sample.arguments
            original = super(module.Model, model).forward
            given = dict(zip(positional_names(original, len(args)), args, strict=False)) | kwargs
            convention = recording.convention
            arguments = [
                given[name] if name in given else eval(convention.defaults[name], vars(module))
                for name in convention.names
            ]
            torch.set_rng_state(sample.random_states[0])
            for device, state in zip(sample.devices, sample.random_states[1:], strict=True):
                torch.cuda.set_rng_state(state, device)
            return output_tensors(model(*arguments))
    finally:
        del sys.modules[module.__name__]


def check_rebuilt(problem: Path, recording: Recording) -> None:
    left_out = recording.blueprint.left_out
    cause = (
        f"These could not be saved: {'; '.join(left_out)}"
        if left_out
        else "It may depend on something outside itself, such as a global or Python's own random numbers"
    )
    label = recording.name or recording.model_class
    try:
        outputs = _rerun(problem, recording)
    except (
        AttributeError,
        ImportError,
        LookupError,
        NameError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise UsageError(
            f"cannot capture {label}: when rebuilt, it fails with {error!r}. {cause}."
        ) from error
    wanted = recording.sample.outputs or []
    if len(outputs) != len(wanted) or not all(map(_agree, outputs, wanted)):
        raise UsageError(f"cannot capture {label}: when rebuilt, it gives another result. {cause}.")
