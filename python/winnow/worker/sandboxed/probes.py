"""What the profiler and the sanitizer ask of a sandboxed worker, besides its checked calls."""

import copy
import functools
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from winnow._held import Held, places
from winnow._shipped.trees import is_plain_object
from winnow.worker import native, protocol

_THREAD_SECONDS = 0.1
_PRODUCT_SECONDS = 0.002
_LARGEST_PRODUCT = 8192


def _thread_nanoseconds() -> dict[str, int]:
    times = {}
    for task in Path("/proc/self/task").iterdir():
        try:
            times[task.name] = int((task / "schedstat").read_text().split()[0])
        except OSError:  # The thread has ended, or the kernel keeps no such figures.
            continue
    return times


def _count_threads(call: Callable[[], object]) -> protocol.Probed:
    """Each thread's share of the busiest one's time. Unlike CPU time over wall time, it holds on a busy machine."""
    call()
    before, cpu, end = _thread_nanoseconds(), time.process_time(), time.perf_counter() + _THREAD_SECONDS
    call()
    while time.perf_counter() < end:
        call()
    cpu = time.process_time() - cpu
    busiest = max((spent - before.get(task, 0) for task, spent in _thread_nanoseconds().items()), default=0)
    return {"threads": cpu * 1e9 / busiest if busiest > 0 else None}


def repeatable(forward: Callable[..., Any], arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """A cache would grow with every call on the same arguments, or its position run off its end."""
    named = {str(position): value for position, value in enumerate(arguments) if is_plain_object(value)}
    held = Held(named)
    counters = [
        (place.value, place.value.clone())
        for place in places(named)
        if isinstance(place.value, torch.Tensor) and place.value.dtype in (torch.int32, torch.int64)
    ]

    def rewound(*given: Any) -> Any:
        held.restore()
        for counter, start in counters:
            counter.copy_(start)
        return forward(*given)

    return rewound if named else forward


def probe(how: str, forward: Callable[..., Any], arguments: tuple[Any, ...]) -> protocol.Probed:
    if how == "threads":
        return _count_threads(functools.partial(repeatable(forward, arguments), *arguments))
    # In the exchange, an input's neighbours are valid memory. A copy has bounds that memcheck knows. It also
    # leaves the inputs as they were for the counted call, which must not be the one that compiles and tunes.
    forward(*copy.deepcopy(arguments))
    native.synchronize()
    if how == "counted":
        with torch.cuda.profiler.profile():
            forward(*arguments)
            native.synchronize()
    return {"threads": None}


def _best_seconds(call: Callable[[], object], repeats: int, calls: int = 1) -> float:
    best = math.inf
    for _ in range(repeats):
        start = time.perf_counter()
        for _ in range(calls):
            call()
        native.synchronize()
        best = min(best, time.perf_counter() - start)
    return best / calls


def _product_gflops(unit: str, device: torch.device) -> float:
    """Doubles the size until a product takes long enough, so that an emulated dtype costs no more than a fast one."""
    dtype = torch.float32 if unit == "tf32" else getattr(torch, unit)
    allowed = torch.backends.cuda.matmul.allow_tf32
    torch.backends.cuda.matmul.allow_tf32 = unit == "tf32"
    size, calls = (2048, 3) if device.type == "cuda" else (64, 1)
    try:
        while True:
            left, right = torch.randn(2, size, size, dtype=dtype, device=device)
            seconds = _best_seconds(functools.partial(torch.mm, left, right), 4, calls)
            if seconds > _PRODUCT_SECONDS or size == _LARGEST_PRODUCT:
                return 2 * size**3 / seconds / 1e9
            size *= 2
    finally:
        torch.backends.cuda.matmul.allow_tf32 = allowed


def measure_ceilings(request: protocol.MeasureCeilings, device: torch.device) -> protocol.Ceilings:
    """Completes the ceilings that are `known`, if any, with the matrix products of `units`."""
    ceilings: protocol.Ceilings = request["known"] or native.operate("measure_ceilings")
    products = ceilings["matrix_gflops"]
    if device.type == "cpu" and not request["known"]:
        empty, value = torch.nn.Identity(), torch.empty(0)
        ceilings["launch_us"] = ceilings["round_trip_us"] = 1e6 * _best_seconds(lambda: empty(value), 5, 200)
        # The BLAS knows this processor's widest instructions, which winnow's own build does not.
        ceilings["fp32_gflops"] = products["float32"] = _product_gflops("float32", device)
    products.update(
        {unit: _product_gflops(unit, device) for unit in request["units"] if unit not in products}
    )
    if device.type == "cuda":
        torch.cuda.empty_cache()
    return ceilings
