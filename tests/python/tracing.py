"""A model's traced call on the CPU, as a candidate's worker makes it."""

import pytest
import torch
from winnow.worker.sandboxed import constants
from winnow.worker.sandboxed.cpu_trace import CpuTrace


def traced(model, *arguments):
    trace = CpuTrace()
    trace.run(model, *arguments)
    return trace


def own_calls(model, size):
    """The names of what counts as the model's own, when it has been checked on one other draw."""
    first, second = (torch.rand(size, generator=torch.Generator().manual_seed(seed)) for seed in (1, 2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "_by_shapes", {})
        with constants.noting(first.device, [first]):
            model(first)
        return [activity["name"] for activity in traced(model, second).activities if activity["own"]]
