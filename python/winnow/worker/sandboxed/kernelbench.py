"""KernelBench's way of checking and timing, step by step, for `--protocol kernelbench`.

As there, both models live in one process and get the very same input objects. So a candidate can fool these
steps just as it can fool that harness, and nothing here has a say in winnow's own verdict.
"""

import itertools
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any

import torch

from winnow.worker import native, popcorn, protocol
from winnow.worker.operation import Handlers
from winnow.worker.problem import seed_all
from winnow.worker.sandboxed.role import Sandboxed
from winnow.worker.user_code import UserCode, UserError, refusal

_SEED = 42
_WARM_UPS = 3
_DISCARDED = 1
_L2_FLUSH_BYTES = 256 << 20
# KernelBench imports candidates in these languages as modules. Others run in the problem's globals.
_OWN_MODULE = {"triton", "tilelang", "cutlass"}
_Event: Any = torch.cuda.Event  # PyTorch gives it no types.


def _shares_globals(names: dict[str, Any]) -> bool:
    modules = (value for value in names.values() if isinstance(value, ModuleType))
    return _OWN_MODULE.isdisjoint(module.__name__.partition(".")[0] for module in modules)


def _unlike(text: str) -> protocol.HarnessCompared:
    return {"unlike": text, "close": False, "difference": None}


def _largest_difference(expected: torch.Tensor, got: torch.Tensor) -> float | None:
    if expected.numel() == 0 or expected.dtype == torch.bool:
        return None
    difference = float((expected - got).abs().max())
    return difference if math.isfinite(difference) else None


class Harness:
    def __init__(self, role: Sandboxed) -> None:
        self._role = role
        self._device = role.device
        self._dtype = role.problem.dtype or torch.float32
        self._get_inputs = role.problem.get_inputs
        self._models: dict[str, torch.nn.Module] = {}
        self._inputs: list[Any] = []
        self._expected: Any = None
        self._calls: dict[str, Iterator[float | None]] = {}

    def prepare(self, request: protocol.HarnessPrepare) -> protocol.HarnessSeeds:
        """Before the candidate is imported."""
        torch.backends.cudnn.allow_tf32 = True  # PyTorch's default, which KernelBench leaves alone.
        popcorn.settings = popcorn.DrawSettings(nominal=False)
        with UserCode("problem"):
            seed_all(_SEED, self._device)
            self._arguments = self._cast(self._role.problem.init_arguments())
        self._construct("reference", self._role.problem.reference_class)
        generator = torch.Generator().manual_seed(_SEED)
        draws = (torch.randint(2**32 - 1, (1,), generator=generator) for _ in range(request["trials"]))
        return {"seeds": [int(draw) for draw in draws]}

    def construct(self, request: protocol.Nothing) -> protocol.Nothing:
        names = vars(sys.modules["winnow_candidate"])
        if _shares_globals(names):
            # So a candidate's own `batch_size = ...` changes what get_inputs() makes.
            self._role.problem.names.update((k, v) for k, v in names.items() if not k.startswith("__"))
        self._construct("candidate", self._role.model_class)
        return {}

    def expect(self, request: protocol.HarnessExpect) -> protocol.HarnessExpected:
        self._inputs, self._expected = [], None
        try:
            with UserCode("inputs"):
                seed_all(request["seed"], self._device)
                try:
                    self._inputs = self._cast(self._get_inputs())
                except OSError as error:  # KernelBench has no sandbox, and would not fail here.
                    return {"out_of_reach": str(error), "reference_fault": None}
            with UserCode("forward"):
                seed_all(request["seed"], self._device)
                self._expected = self._models["reference"](*self._inputs)
                native.synchronize()
        except UserError as error:
            return {"out_of_reach": None, "reference_fault": error.fault}
        return {"out_of_reach": None, "reference_fault": None}

    def compare(self, request: protocol.HarnessCompare) -> protocol.HarnessCompared:
        expected, tolerance = self._expected, request["tolerance"]
        with UserCode("forward"):
            got = self._models["candidate"](*self._inputs)
            native.synchronize()
            for side, output in (("the reference", expected), ("the candidate", got)):
                if not isinstance(output, torch.Tensor):
                    return _unlike(f"{side} returns a {type(output).__name__}, not one tensor")
            if got.shape != expected.shape:
                return _unlike(f"the output has the shape {list(got.shape)}, not {list(expected.shape)}")
            # The order matters: the relative part of the tolerance follows the candidate's values.
            close = torch.allclose(expected, got, atol=tolerance, rtol=tolerance)
            return {"unlike": None, "close": close, "difference": _largest_difference(expected, got)}

    def draw_for_timing(self, request: protocol.Nothing) -> protocol.Nothing:
        self._inputs, self._expected = [], None
        with UserCode("inputs"):
            seed_all(_SEED, self._device)
            self._inputs = list(self._get_inputs())
        return {}

    def time(self, request: protocol.HarnessTime) -> protocol.HarnessTimed:
        side = "candidate" if request["candidate"] else "reference"
        if side not in self._calls:
            self._calls = {side: self._timed_calls(self._models[side])}
        times: list[float] = []
        end = time.monotonic() + request["seconds"]
        # KernelBench checks without autograd, but times with it.
        with UserCode("forward"), torch.enable_grad():
            for milliseconds in self._calls[side]:
                if milliseconds is not None:
                    times.append(milliseconds)
                if len(times) == request["calls"] or time.monotonic() > end:
                    break
        return {"milliseconds": times}

    def _cast(self, values: Iterable[Any], copy: bool = False) -> list[Any]:
        """Integers and booleans too."""
        return [
            value.to(self._dtype).to(self._device, copy=copy) if isinstance(value, torch.Tensor) else value
            for value in values
        ]

    def _construct(self, side: str, model_class: Callable[..., Any]) -> None:
        with UserCode("constructor"):
            seed_all(_SEED, self._device)
            model = model_class(*self._arguments)
            if not isinstance(model, torch.nn.Module):
                raise refusal("incomplete", "constructor", f"{type(model).__name__} is not a torch.nn.Module")
            self._models[side] = model.to(device=self._device, dtype=self._dtype)
            native.synchronize()

    def _timed_calls(self, model: torch.nn.Module) -> Iterator[float | None]:
        """One item for each call: its milliseconds, or None if it does not count."""
        inputs = self._cast(self._inputs, copy=True)  # The other side may have written to its own.
        for _ in range(_WARM_UPS):
            model(*inputs)
            native.synchronize()
            yield None
        on_gpu = self._device.type == "cuda"
        if on_gpu:
            torch.cuda.empty_cache()
        for index in itertools.count():
            milliseconds = (self._by_events if on_gpu else self._by_clock)(model, inputs)
            yield milliseconds if index >= _DISCARDED else None

    def _by_events(self, model: torch.nn.Module, inputs: list[Any]) -> float:
        start, end = (_Event(enable_timing=True) for _ in range(2))
        # Nothing waits for the flush, so the first launches are queued behind it and cost no time.
        torch.empty(_L2_FLUSH_BYTES // 8, dtype=torch.int64, device=self._device).fill_(1)
        start.record()
        output = model(*inputs)
        end.record()
        native.synchronize()
        del output
        return float(start.elapsed_time(end))

    @staticmethod
    def _by_clock(model: torch.nn.Module, inputs: list[Any]) -> float:
        start = time.perf_counter()
        output = model(*inputs)
        seconds = time.perf_counter() - start
        del output
        return seconds * 1e3


def handlers(role: Sandboxed) -> Handlers:
    harness = Harness(role)
    return {
        **protocol.HARNESS_PREPARE.served_by(harness.prepare),
        **protocol.HARNESS_CONSTRUCT.served_by(harness.construct),
        **protocol.HARNESS_EXPECT.served_by(harness.expect),
        **protocol.HARNESS_COMPARE.served_by(harness.compare),
        **protocol.HARNESS_DRAW.served_by(harness.draw_for_timing),
        **protocol.HARNESS_TIME.served_by(harness.time),
    }
