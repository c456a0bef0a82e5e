"""Times of several calls side by side, in microseconds."""

from collections.abc import Callable
from statistics import median
from time import perf_counter

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

Calls = dict[str, Callable[[], object]]
Times = dict[str, float]
Clocks = dict[str, Times]

MARKER = "spin_kernel"  # What torch.cuda._sleep launches.


def wall_seconds(call: Callable[[], object], on_gpu: bool, repeats: int = 1) -> float:
    start = perf_counter()
    for _ in range(repeats):
        call()
    if on_gpu:
        torch.cuda.synchronize()
    return (perf_counter() - start) / repeats


def repeats_within(calls: Calls, on_gpu: bool, seconds: float, most: int) -> dict[str, int]:
    """Warms each call up."""
    fastest = {name: min(wall_seconds(call, on_gpu) for _ in range(2)) for name, call in calls.items()}
    return {name: min(most, max(1, int(seconds / time))) for name, time in fastest.items()}


def take_turns(calls: Calls, on_gpu: bool, seconds: float, most: int) -> list[str]:
    """An order that alternates the calls in fives, about `seconds` for each."""
    repeats = {name: max(3, count) for name, count in repeats_within(calls, on_gpu, seconds, most).items()}
    return [name for done in range(0, most, 5) for name in calls for _ in range(min(5, repeats[name] - done))]


def summarise(
    order: list[str], times: list[float], summary: Callable[[list[float]], float] = median
) -> Times:
    samples: dict[str, list[float]] = {}
    for name, time in zip(order, times, strict=True):
        samples.setdefault(name, []).append(time)
    return {name: summary(times) for name, times in samples.items()}


def loop_times(calls: Calls, seconds: float = 0.005, most: int = 200, rounds: int = 7) -> Times:
    """For each call of a plain loop that waits for the GPU only at its end."""
    repeats = repeats_within(calls, True, seconds, most)
    order = [*calls] * rounds
    return summarise(order, [wall_seconds(calls[name], True, repeats[name]) * 1e6 for name in order])


def host_clocks(calls: Calls, on_gpu: bool, seconds: float = 0.3, most: int = 501) -> Clocks:
    """With warm caches. A single call lasts until its result is there."""
    order = take_turns(calls, on_gpu, seconds, most)
    times = [wall_seconds(calls[name], on_gpu) * 1e6 for name in order]
    if on_gpu:
        return {"loop": loop_times(calls), "until idle": summarise(order, times)}
    return {"median": summarise(order, times), "minimum": summarise(order, times, min)}


def device_times(calls: Calls, seconds: float = 0.05, most: int = 51) -> Times:
    """The sum of a call's kernels, copies and fills, on an idle GPU with a cold L2."""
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
    return summarise(order, [sum(end - start for start, end, _ in span) / 1e3 for span in spans])
