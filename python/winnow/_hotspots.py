"""Where a model spends its time, and how much of that a better kernel could save."""

import contextlib
import functools
import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from winnow import _core
from winnow._model_state import Arguments, cuda_devices, left_as_it_was, plain_model, spare_copy
from winnow.errors import InfrastructureError
from winnow.worker.dispatch import plain_tensors
from winnow.worker.memory import dtype_name
from winnow.worker.reference.operation_count import OperationCount

_RUNS = 5
_ROWS_SHOWN = 20
_TAG = "winnow:"

Times = dict[str, list[float]]  # The microseconds of each call of each module, in one run. "" is the model.


@dataclass(frozen=True)
class Hotspot:
    """A submodule, or the same one in all repeated layers. Times are sums over one run, children included."""

    name: str  # The first of `names`. `capture` takes it.
    pattern: str  # "layers.*.mlp"
    names: list[str]
    kind: str
    calls: int
    time_us: float
    share: float  # Of the model's time.
    least_us: float  # At the speed of light.
    headroom_us: float  # The time beyond that.
    sol: float
    bound: str  # What sets the least time: "launch", "memory" or "compute".


class Hotspots(list[Hotspot]):
    """Those with the most headroom come first. It prints as a table."""

    def __init__(self, rows: Iterable[Hotspot], device: str, total_us: float) -> None:
        super().__init__(rows)
        self.device = device
        self.total_us = total_us

    def by_time(self) -> "Hotspots":
        return Hotspots(sorted(self, key=lambda row: -row.time_us), self.device, self.total_us)

    def by_sol(self) -> "Hotspots":
        """The furthest from the speed of light first, however short their time."""
        return Hotspots(sorted(self, key=lambda row: row.sol), self.device, self.total_us)

    def table(self, rows: int | None = _ROWS_SHOWN) -> str:
        cells = [
            ["submodule", "class", "calls", "time ms", "share", "least ms", "headroom ms", "sol", "bound"]
        ]
        for row in self[:rows]:
            name = (row.name or "(the model)") + (f" (+{len(row.names) - 1})" if len(row.names) > 1 else "")
            spent, least, headroom = (
                f"{us / 1e3:.3f}" for us in (row.time_us, row.least_us, row.headroom_us)
            )
            share, sol = f"{row.share:.0%}", f"{row.sol:.0%}"
            cells.append([name, row.kind, str(row.calls), spent, share, least, headroom, sol, row.bound])
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map("{:{}{}}".format, line, "<<>>>>>><", widths)).rstrip() for line in cells]
        rest = [f"and {len(self) - len(cells) + 1} more"] if len(self) >= len(cells) else []
        return "\n".join([f"one run: {self.total_us / 1e3:.3f} ms on {self.device}", *lines, *rest])

    def __repr__(self) -> str:
        return self.table()


@contextlib.contextmanager
def _around(
    model: nn.Module, before: Callable[[str, Any], None], after: Callable[[str, nn.Module, Any], None]
) -> Iterator[None]:
    """Calls `before` with each module's arguments, and `after` with its result."""
    with contextlib.ExitStack() as hooks:
        for name, module in model.named_modules():
            if isinstance(module, torch.jit.ScriptModule):  # It takes no hooks, and counts for its parent.
                continue
            start = module.register_forward_pre_hook(
                lambda _, *given, at=name: before(at, given), with_kwargs=True
            )
            end = module.register_forward_hook(
                lambda m, _, result, at=name: after(at, m, result), always_call=True
            )
            hooks.callback(start.remove)
            hooks.callback(end.remove)
        yield


def _distinct_bytes(tensors: Iterable[Tensor]) -> int:
    sizes = {t.data_ptr(): min(t.nbytes, t.untyped_storage().nbytes()) for t in tensors}
    return sum(sizes.values())


def _unit(tensors: list[Tensor]) -> str:
    """The kind of matrix product that these would use."""
    floats = [tensor for tensor in tensors if tensor.is_floating_point()]
    if not floats:
        return ""
    coarsest = min(floats, key=Tensor.element_size)
    is_tf32 = coarsest.is_cuda and coarsest.dtype == torch.float32 and torch.backends.cuda.matmul.allow_tf32
    return "tf32" if is_tf32 else dtype_name(coarsest.dtype)


def _count_work(model: nn.Module, run: Callable[[], object]) -> dict[str, list[dict[str, Any]]]:
    counted = OperationCount()
    started: list[tuple[tuple[int, int], list[Tensor]]] = []
    work = defaultdict(list)

    def after(name: str, module: nn.Module, result: Any) -> None:
        (mark, inputs), outputs = started.pop(), plain_tensors(result)
        counts = counted.since(mark)
        # A table is not read whole: its rows are about as many bytes as the result.
        tables = [m.weight for m in module.modules() if isinstance(m, nn.Embedding | nn.EmbeddingBag)]
        weights = [w for w in plain_tensors([*module.parameters()]) if all(w is not t for t in tables)]
        read = _distinct_bytes([*inputs, *weights]) + (_distinct_bytes(outputs) if tables else 0)
        written = _distinct_bytes(outputs) if counts["elements"] else 0
        sizes = {"bytes": read + written if counts["elements"] else 0, "output_bytes": written}
        work[name].append({**counts, **sizes, "dtype": _unit([*inputs, *weights, *outputs])})

    def before(_: str, given: Any) -> None:
        started.append((counted.mark(), plain_tensors(given)))

    with _around(model, before, after), counted.watching():
        run()
    return work


def _time_on_cpu(model: nn.Module, run: Callable[[], object]) -> Times:
    started: list[float] = []
    times = defaultdict(list)

    def after(name: str, *_: object) -> None:
        times[name].append(1e6 * (time.perf_counter() - started.pop()))

    with _around(model, lambda *_: started.append(time.perf_counter()), after):
        run()
    return times


def _kernel_us(event: Any) -> float:
    """A range of ours may appear among the kernels, too."""
    own = sum(kernel.duration for kernel in event.kernels if not kernel.name.startswith(_TAG))
    return float(own + sum(map(_kernel_us, event.cpu_children)))


def _time_on_gpu(model: nn.Module, run: Callable[[], object]) -> Times:
    """The time of each module's kernels. The gaps between them would mostly be those of the hooks."""
    ranges: list[Any] = []

    def before(name: str, _: object) -> None:
        ranges.append(torch.profiler.record_function(_TAG + name).__enter__())

    with torch.profiler.profile(acc_events=True) as profiler:
        with _around(model, before, lambda *_: ranges.pop().__exit__(None, None, None)):
            run()
        torch.cuda.synchronize()
    times = defaultdict(list)
    for event in sorted(profiler.events() or [], key=lambda event: event.time_range.end):
        if event.name.startswith(_TAG) and event.device_type.name == "CPU":
            times[event.name.removeprefix(_TAG)].append(_kernel_us(event))
    if not any(times[""]):
        raise InfrastructureError(
            "PyTorch's profiler saw no kernels. Is another profiler running, or CUPTI missing?"
        )
    return times


@functools.cache
def _roofline(device: torch.device) -> dict[str, Any]:
    """The ceilings are measured once for each device, in a process of their own."""
    command = [sys.executable, "-m", "winnow", "roofline", "--json", "--device", str(device)]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode != 0:
        raise InfrastructureError(f"the ceilings of {device} could not be measured: {done.stderr.strip()}")
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def _medians(runs: list[Times], name: str, count: int) -> list[float]:
    """For each of a module's calls. A run that took another path through the model has fewer, or more."""
    samples = ([run[name][index] for run in runs if index < len(run[name])] for index in range(count))
    return [statistics.median(times) for times in samples if times]


def hotspots(model: nn.Module, /, *args: Any, **kwargs: Any) -> Hotspots:
    """Runs `model(*args, **kwargs)` a few times without gradients, and ranks its submodules.

    The model is left as it was.
    """
    model = plain_model(model)
    arguments: Arguments = (args, kwargs)
    gpus = cuda_devices(model, arguments)
    roofline = _roofline(gpus[0] if gpus else torch.device("cpu"))

    def observed(observe: Callable[[nn.Module, Callable[[], object]], Any]) -> Any:
        with left_as_it_was(model, gpus):
            own_args, own_kwargs = spare_copy(arguments)
            return observe(model, lambda: model(*own_args, **own_kwargs))

    observed(lambda _, run: run())  # The first run also starts libraries and fills caches.
    work = observed(_count_work)
    runs = [observed(_time_on_gpu if gpus else _time_on_cpu) for _ in range(_RUNS)]
    modules = [
        {
            "name": name,
            "kind": type(module).__name__,
            "calls": [
                {**counts, "us": us}
                for counts, us in zip(work[name], _medians(runs, name, len(work[name])), strict=False)
            ],
        }
        for name, module in model.named_modules()
        if name or not model._modules  # A model without submodules is its own hot spot.
    ]
    rows = json.loads(
        _core.rank_hotspots(json.dumps({"modules": modules, "ceilings": roofline["measured"]}).encode())
    )
    # A sum of medians may exceed the median of the sums.
    total = max([statistics.median(max(run[""]) for run in runs), *(row["time_us"] for row in rows)])
    device = roofline["name"] + (", in kernels" if gpus else "")
    return Hotspots((Hotspot(**row, share=row["time_us"] / total) for row in rows), device, total)
