"""One side of a measurement: a model with some kernels or none, running one workload in one mode."""

import contextlib
import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import nn

from winnow._compare.modes import CompilerLog, Mode, compiled_caller, own_compilation
from winnow._compare.outputs import Expected, Follower
from winnow._compare.packages import Swap, swapped
from winnow._compare.values import digest_of_exact_part
from winnow._compare.workloads import Forward, Habits, Workload, afresh, gpus_of, intercepted, seed

_SETTLED_RUNS = 2  # After the run that compiles, one records the CUDA graphs and one replays them.
_MOST_WARM_UPS = 8
_SHORTEST_TURN = 0.02  # Seconds.


class Failed(Exception):
    """The model raised an error on this side."""


def _gist(error: Exception) -> str:
    """A compiler's error holds its subprocess's traceback, and the cause is at the end of that."""
    lines = [line for line in str(error).splitlines() if line.strip() and "TORCH_LOGS" not in line]
    has_traceback = any(line.startswith("Traceback") for line in lines)
    return " ".join([*lines[:2], lines[-1]] if has_traceback else lines[:2])


class Side:
    def __init__(
        self,
        label: str,
        model: nn.Module,
        workload: Workload,
        habits: Habits,
        mode: Mode,
        swaps: Sequence[Swap],
    ) -> None:
        self.log = CompilerLog()
        self.checked: list[Follower] = []
        self.kernel_calls = 0
        self.fallbacks: Counter[str] = Counter()
        self.model_calls = 0  # In a run that goes its own way.
        self.result: str | None = None  # A digest of that run's tokens or text.
        self._label, self._model, self._workload, self._habits, self._swaps = (
            label,
            model,
            workload,
            habits,
            swaps,
        )
        self._compiled = None if mode.arguments is None else compiled_caller(mode.arguments)
        self._gpus = gpus_of(model)
        self._calls = 0

    def _call(self, _: str, forward: Forward, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._calls += 1
        # generate() compiles its decoding steps, and leaves out the prefill, which allocates the cache.
        if self._compiled is None or (self._habits.picks_calls and not own_compilation()):
            return forward(*args, **kwargs)
        with torch.compiler.set_stance("default"):
            return self._compiled(forward, args, kwargs)

    @contextlib.contextmanager
    def _in_place(self) -> Iterator[None]:
        with swapped(self._model, self._swaps), self.log.watching():
            yield

    def _run(self) -> object:
        try:
            return self._workload()
        except (
            Exception
        ) as error:  # The user's code, a kernel or the compiler: any of them may raise anything.
            raise Failed(f"the {self._label} model raised {type(error).__name__}: {_gist(error)}") from error

    def _followed(self, name: str, forward: Forward, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.checked[-1](name, lambda *a, **k: self._call(name, forward, a, k), args, kwargs)

    def warm_up(self, expected: Expected, counted: Sequence[Swap]) -> None:
        """Runs until nothing is compiled any more, and checks every run."""

        def counts() -> tuple[int, Counter[str]]:
            calls = sum(swap.package.kernel_calls() for swap in counted)
            return calls, sum((Counter(swap.package.fallbacks()) for swap in counted), Counter())

        settled = 0
        while settled < _SETTLED_RUNS and len(self.checked) < _MOST_WARM_UPS:
            self.checked.append(expected.follower())
            graphs = self.log.graphs
            with self._in_place(), afresh(self._model), intercepted(self._habits.entries, self._followed):
                calls_before, fallbacks_before = counts()
                self._run()
                calls, fallbacks = counts()
            # The most in one run, since a compiled model counts only while it is traced.
            self.kernel_calls = max(self.kernel_calls, calls - calls_before)
            self.fallbacks |= fallbacks - fallbacks_before
            settled = settled + 1 if self.log.graphs == graphs else 0

    def _seconds(self, runs: int) -> tuple[float, object]:
        seed(self._gpus)  # Or else sampling would give the sides texts of different lengths.
        for gpu in self._gpus:
            torch.cuda.synchronize(gpu)
        start = time.perf_counter()
        for _ in range(runs - 1):
            self._run()
        result = self._run()
        for gpu in self._gpus:
            torch.cuda.synchronize(gpu)
        return (time.perf_counter() - start) / runs, result

    def runs_for_a_turn(self) -> int:
        with self._in_place(), intercepted(self._habits.entries, self._call):
            return math.ceil(_SHORTEST_TURN / min(self._seconds(1)[0] for _ in range(2)))

    def turn(self, runs: int) -> float | None:
        """The seconds of one run, or None if something was compiled meanwhile. Call it under `afresh`."""
        graphs = self.log.graphs
        with self._in_place(), intercepted(self._habits.entries, self._call):
            self._calls = 0
            # This run is not timed: it pays for the swap, and for what the other side left in the caches.
            self.result = digest_of_exact_part(self._seconds(1)[1])
            self.model_calls = self._calls
            seconds, _ = self._seconds(runs)
        return seconds if self.log.graphs == graphs else None
