"""Measures a model before and after a swap."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import nn

from winnow._compare import timing
from winnow._compare.modes import (
    Mode,
    Modes,
    chosen_modes,
    clean_compiler,
    compiled_caller,
    doubled_recompile_limit,
    known_mode,
)
from winnow._compare.outputs import Expected
from winnow._compare.packages import Swap
from winnow._compare.quiet import alone_on
from winnow._compare.results import Measurement
from winnow._compare.side import Failed, Side
from winnow._compare.workloads import Workload, afresh, gpus_of, intercepted, observe
from winnow.errors import UsageError

_UNTIMED = dict.fromkeys(["stock_us", "swapped_us", "speedup", "speedup_ci", "outcome", "same_result"])


class Bench:
    def __init__(
        self, model: nn.Module, workloads: Mapping[str, Workload], modes: Modes | None, seconds: float
    ) -> None:
        if not isinstance(seconds, int | float) or not seconds >= 0:
            raise UsageError(f"measure_seconds must be a number that is not negative, not {seconds!r}")
        self.model, self.workloads, self.seconds = model, workloads, seconds
        self.gpus = gpus_of(model)
        self.modes = chosen_modes(modes, bool(self.gpus))
        self.habits = {name: observe(model, name, workload) for name, workload in workloads.items()}
        self._expected: dict[str, Expected] = {}

    def mode(self, name: str) -> Mode:
        return self.modes.get(name) or known_mode(name, bool(self.gpus))

    def environment(self) -> dict[str, Any]:
        threads = torch.get_num_threads()
        cpu = f"the CPU, {threads} thread{'s' if threads > 1 else ''}"
        device = ", ".join(map(torch.cuda.get_device_name, self.gpus)) or cpu
        return {"device": device, "torch": str(torch.__version__)}

    def in_mode(self, workload: str, mode: Mode, stand_in: Callable[..., Any] | None = None) -> Workload:
        """With the model eager or compiled as the mode has it. `stand_in` takes the place of the compiled call."""
        run, habits = self.workloads[workload], self.habits[workload]
        if (mode.arguments is None) == (habits.mode == "eager"):
            return run
        compiled = stand_in or compiled_caller(mode.arguments or {})

        def changed() -> object:
            if mode.arguments is None:
                with torch.compiler.set_stance("force_eager"):
                    return run()
            with intercepted(habits.entries, lambda _, *call: compiled(*call)):
                return run()

        return changed

    def measure(
        self, workload: str, mode: Mode, added: Sequence[Swap], base: Sequence[Swap] = ()
    ) -> Measurement:
        """The model with `base` against the model with `added` as well."""
        run, habits = self.workloads[workload], self.habits[workload]
        if workload not in self._expected:
            self._expected[workload] = Expected(self.model, run, habits)
        expected = self._expected[workload]
        stock = Side("stock", self.model, run, habits, mode, base)
        swapped = Side("swapped", self.model, run, habits, mode, [*base, *added])
        found: dict[str, Any] = {**_UNTIMED, "rounds": 0, "outputs": None, "error": None}
        with clean_compiler(mode), contextlib.ExitStack() as limit:
            try:
                stock.warm_up(expected, ())
                if stock.log.graph_breaks:  # Then the sides share functions, and each needs its own room.
                    limit.enter_context(doubled_recompile_limit())
                swapped.warm_up(expected, added)
                found["outputs"] = expected.check(swapped.checked, [] if base else stock.checked)
                found |= self._times(stock, swapped)
            except Failed as failure:
                found["error"] = str(failure)
        compilation = {"stock": stock.log.summary(), "swapped": swapped.log.summary()}
        return Measurement(
            {
                "workload": workload,
                "mode": mode.name,
                "own_mode": habits.mode,
                **found,
                "kernel_calls": swapped.kernel_calls,
                "fallbacks": dict(swapped.fallbacks),
                "compilation": None if mode.arguments is None else compilation,
            }
        )

    def _devices(self) -> list[str]:
        """In the order in which a judge of several ranks takes them, or else each could wait for the other."""
        gpus = sorted(self.gpus, key=lambda gpu: str(torch.cuda.get_device_properties(gpu).uuid))
        return [str(gpu) for gpu in gpus] or ["cpu"]

    def _times(self, stock: Side, swapped: Side) -> dict[str, Any]:
        with afresh(self.model), contextlib.ExitStack() as locks:
            runs = stock.runs_for_a_turn()
            for device in self._devices():
                locks.enter_context(alone_on(device))
            first, second = (functools.partial(side.turn, runs) for side in (stock, swapped))
            times = timing.race(first, second, self.seconds)
        if times is None:
            return {"error": "torch.compile went on compiling while the model was timed"}
        same = {"same_result": stock.result and stock.result == swapped.result}
        if stock.model_calls != swapped.model_calls:
            return same | {
                "error": f"the workload called the stock model {stock.model_calls} times and the swapped one "
                f"{swapped.model_calls} times, so their times say nothing. Fix its length, as min_new_tokens does"
            }
        return same | times
