"""Keeps a busy host from spoiling the choices that `torch.compile` makes by timing its kernels.

Inductor times a launch between two events. If the host falls behind, it times the host instead, picks among its
configurations by chance, and every candidate then looks faster than it is.
"""

from collections.abc import Callable
from typing import Any

import torch

_HEAD_START_CYCLES = 2_000_000  # About a millisecond.
_MOST_SAMPLES = 20
_FEWEST_SAMPLES = 3
_ENOUGH_MS = 25


def device_ms(launch: Callable[[], Any]) -> float:
    """The least of several times with a cold L2, as Inductor takes it. The GPU spins while each is queued."""
    cache = torch.cuda.get_device_properties(torch.cuda.current_device()).L2_cache_size
    filler = torch.empty(cache, dtype=torch.uint8, device="cuda")
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    launch()
    times: list[float] = []
    while len(times) < (_FEWEST_SAMPLES if sum(times) > _ENOUGH_MS else _MOST_SAMPLES):
        torch.cuda._sleep(_HEAD_START_CYCLES)
        filler.zero_()
        start.record()
        launch()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return min(times)


def install() -> None:
    from torch._inductor.runtime.benchmarking import benchmarker  # It takes seconds to import.

    vars(benchmarker)["benchmark_gpu"] = lambda launch, **_: device_ms(launch)
