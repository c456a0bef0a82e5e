"""Median times of several calls side by side, in microseconds."""

from collections.abc import Callable
from statistics import median
from time import perf_counter

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

Calls = dict[str, Callable[[], object]]

MARKER = "spin_kernel"  # What torch.cuda._sleep launches.


def wall_seconds(call: Callable[[], object], on_gpu: bool) -> float:
    start = perf_counter()
    call()
    if on_gpu:
        torch.cuda.synchronize()
    return perf_counter() - start


def take_turns(calls: Calls, on_gpu: bool, seconds: float, most: int) -> list[str]:
    """Warms each call up, and returns an order that alternates them in fives, about `seconds` for each."""
    repeats = {}
    for name, call in calls.items():
        repeats[name] = min(most, max(3, int(seconds / wall_seconds(call, on_gpu))))
    return [name for done in range(0, most, 5) for name in calls for _ in range(min(5, repeats[name] - done))]


def medians(order: list[str], times: list[float]) -> dict[str, float]:
    samples: dict[str, list[float]] = {}
    for name, time in zip(order, times, strict=True):
        samples.setdefault(name, []).append(time)
    return {name: median(times) for name, times in samples.items()}


def host_times(calls: Calls, on_gpu: bool, seconds: float = 0.3, most: int = 101) -> dict[str, float]:
    """By the host's clock, with warm caches, until the result is there."""
    order = take_turns(calls, on_gpu, seconds, most)
    return medians(order, [wall_seconds(calls[name], on_gpu) * 1e6 for name in order])


def gpu_times(calls: Calls, seconds: float = 0.05, most: int = 51) -> dict[str, float]:
    """From the start of a call's first GPU activity to the end of its last, on an idle GPU with a cold L2."""
    order = take_turns(calls, True, seconds, most)
    evictor = torch.zeros(3 * torch.cuda.get_device_properties().L2_cache_size // 4, device="cuda")
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        for name in order:
            evictor.sum()
            for step in (lambda: torch.cuda._sleep(1), calls[name], lambda: torch.cuda._sleep(1)):
                step()
                torch.cuda.synchronize()
    events = sorted(
        (event.start_ns(), event.end_ns(), event.name())
        for event in profiler.profiler.kineto_results.events()
        if event.device_type() == DeviceType.CUDA
    )
    marks = [i for i, event in enumerate(events) if MARKER in event[2]]
    spans = [events[first + 1 : last] for first, last in zip(marks[::2], marks[1::2], strict=True)]
    return medians(order, [(max(event[1] for event in span) - span[0][0]) / 1e3 for span in spans])
