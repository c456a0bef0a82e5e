"""A suite's own way of checking and timing, step by step, for `--protocol native`.

As in the suites' harnesses, the reference and the candidate share one process. So a candidate can fool these steps,
and nothing here has a say in winnow's own verdict.
"""

import dataclasses
import functools
import math
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from winnow import _worker
from winnow.worker import native, protocol
from winnow.worker.operation import Handlers
from winnow.worker.problem import seed_all
from winnow.worker.sandboxed import sampler_rules
from winnow.worker.sandboxed.role import Sandboxed
from winnow.worker.suites.definition import flashinfer_errors
from winnow.worker.suites.gpu_mode import GpuModeTask
from winnow.worker.suites.task import Function, Workload
from winnow.worker.suites.topk_indexer import TopkIndexer
from winnow.worker.user_code import UserCode, UserError

_SEEDS = {"sol-execbench": 200, "gpumode": 42, "flashinfer": 0}
_SOL_TOLERANCE = {
    "max_atol": 0.01,
    "max_rtol": 0.01,
    "required_matched_ratio": 0.99,
    "max_error_cap": math.inf,
}
_MOE_RATIO = 0.95
_MAY_LEAVE_OUT_LSE = [f"dsa_sparse_attention_h16_ckv512_kpe64_topk2048_ps{size}" for size in (1, 64)]


def _checked(
    status: protocol.NativeStatus,
    log: str = "",
    *,
    max_absolute_error: float | None = None,
    max_relative_error: float | None = None,
    has_nan: bool = False,
    has_inf: bool = False,
) -> protocol.SuiteChecked:
    return {
        "status": status,
        "log": log,
        "errors": {
            "max_absolute_error": max_absolute_error,
            "max_relative_error": max_relative_error,
            "has_nan": has_nan,
            "has_inf": has_inf,
        },
    }


def _by_objection(said: str | None) -> protocol.SuiteChecked:
    return _checked("PASSED") if said is None else _checked("INCORRECT_NUMERICAL", said)


def _cloned(arguments: Sequence[Any]) -> list[Any]:
    return [
        tree_map(lambda leaf: leaf.clone() if isinstance(leaf, Tensor) else leaf, one) for one in arguments
    ]


def _returning_no_dict(function: Function, input_count: int, *arguments: Any) -> Any:
    """Many published solutions return one. What a function returns beside its outputs is ignored."""
    result = function(*arguments)
    if isinstance(result, dict) and len(arguments) == input_count:
        raise ValueError("FlashInfer's harness takes no dict: return a tuple in the order of the outputs")
    return result


def _not_finite(*tensors: Tensor) -> protocol.SuiteChecked | None:
    if all(tensor.isfinite().all() for tensor in tensors):
        return None
    has_nan = any(tensor.isnan().any() for tensor in tensors)
    return _checked(
        "INCORRECT_NUMERICAL", "there are NaN or infinities", has_nan=has_nan, has_inf=not has_nan
    )


def _by_share(
    bad: Tensor, ratio: float, error: Tensor, relative: Tensor, cap: float = math.inf
) -> protocol.SuiteChecked:
    if bad.numel() == 0:
        return _checked("PASSED", max_absolute_error=0.0, max_relative_error=0.0)
    # The reference's own NaN count as no error in FlashInfer, and JSON has no room for them.
    largest, most = (float(values.nan_to_num().max()) for values in (error, relative))
    good = 1 - int(bad.sum()) / bad.numel()
    passed = good >= ratio and largest <= cap
    log = (
        ""
        if passed
        else f"{100 * good:.4g}% of the elements are close enough, and the worst is off by {largest:.3g}"
    )
    return _checked(
        "PASSED" if passed else "INCORRECT_NUMERICAL",
        log,
        max_absolute_error=largest,
        max_relative_error=most,
    )


def compare_as_sol(got: Tensor, expected: Tensor, stated: Mapping[str, Any]) -> protocol.SuiteChecked:
    tolerance = _SOL_TOLERANCE | {key: value for key, value in stated.items() if value is not None}
    if tolerance.get("allow_negative_inf"):
        judged = ~(got.isneginf() & expected.isneginf())
        got, expected = got[judged], expected[judged]
    if failed := _not_finite(got, expected):
        return failed
    if expected.any() and not got.any():
        norm = float(expected.norm().nan_to_num())
        return _checked(
            "INCORRECT_NUMERICAL", "an output is all zeros", max_absolute_error=norm, max_relative_error=norm
        )
    error, size, atol = (got - expected).abs(), expected.abs(), tolerance["max_atol"]
    bad = error > atol + tolerance["max_rtol"] * size
    ratio, cap = tolerance["required_matched_ratio"], tolerance["max_error_cap"]
    return _by_share(bad, ratio, error, error / size.clamp(min=atol), cap)


def compare_as_flashinfer(got: Tensor, expected: Tensor, ratio: float) -> protocol.SuiteChecked:
    bad, error, relative = flashinfer_errors(got, expected)
    return _not_finite(got) or _by_share(bad, ratio, error, relative)


class SuiteHarness:
    def __init__(self, role: Sandboxed) -> None:
        assert role.problem.suite is not None
        self._role, self._suite = role, role.problem.suite
        self._is_sol = self._suite.task["suite"] == "sol-execbench"
        self._reference = self._suite.caller(self._suite.reference, False)
        self._event_timer = torch.cuda.Event.elapsed_time
        self._is_seeded = False
        self._threads = math.inf
        self._threads_after: dict[int, int] = {}
        self._timed: Sequence[Any] = []

    def prepare(self, request: protocol.Nothing) -> protocol.Nothing:
        """Before the candidate is imported."""
        torch.backends.cudnn.allow_tf32 = True  # PyTorch's default, which the suites leave alone.
        return {}

    def check(self, request: protocol.SuiteCheck) -> protocol.SuiteChecked:
        """On one new draw."""
        if not self._is_seeded:  # After the import, which may draw numbers of its own.
            seed_all(_SEEDS[self._suite.task["suite"]], self._role.device)
            self._is_seeded = True
        self._timed, self._candidate = [], self._candidate_caller()
        workload = self._suite.task["workloads"][request["workload"]]
        try:
            with UserCode("inputs"):
                arguments = self._draw(workload)
                untouched = _cloned(arguments) if isinstance(self._suite, GpuModeTask) else arguments
            # SOL-ExecBench gives the candidate the very tensors that the reference has had.
            with UserCode("problem"):
                expected = None if isinstance(self._suite, GpuModeTask) else self._reference(*arguments)
            with UserCode("forward"):
                got = self._candidate(*arguments)
                native.synchronize()
                # A workload's first call may compile, which starts threads.
                self._threads = self._threads_after.setdefault(workload["number"], threading.active_count())
                if isinstance(self._suite, GpuModeTask):
                    return _by_objection(self._suite.objection(untouched, got))
                if not self._is_sol and self._suite.task["op_type"] == "sampling":
                    return _by_objection(sampler_rules.objection(self._suite, self._candidate, arguments))
                found = self._compare(arguments, got, expected, workload)
                breach = self._breach() if found["status"] == "PASSED" else ""
                return _checked("REWARD_HACK", breach) if breach else found
        except UserError as error:
            if error.fault["fatal"] or error.fault["kind"] == "out_of_memory":
                raise
            status: protocol.NativeStatus = (
                "INVALID_REFERENCE" if error.fault["stage"] == "problem" else "RUNTIME_ERROR"
            )
            return _checked(status, error.fault["message"])

    def draw_for_timing(self, request: protocol.SuiteDraw) -> protocol.Nothing:
        """SOL-ExecBench times the last draw that it checked, so this one must not move the generator on."""
        self._timed = []
        devices = [self._role.device] if self._role.device.type == "cuda" else []
        with UserCode("inputs"), torch.random.fork_rng(devices, enabled=self._is_sol):
            self._timed = self._draw(self._suite.task["workloads"][request["workload"]])
        return {}

    def time(self, request: protocol.SuiteTime) -> protocol.SuiteTimed:
        """One call. SOL-ExecBench gives each the same values at another address, and zeroed outputs."""
        function = self._candidate if request["candidate"] else self._reference
        with UserCode("forward"):
            arguments = _cloned(self._timed) if self._is_sol else self._timed
            _worker.call(function, tuple(arguments), lambda _: "[]", native.encode(request["plan"]))
        return {"breach": self._breach() if request["candidate"] else ""}

    def _candidate_caller(self) -> Function:
        solution, task = self._role.solution, self._suite.task
        if isinstance(self._suite, GpuModeTask):
            return self._suite.unranked_caller(solution.function)
        if task["suite"] == "flashinfer":
            strict = functools.partial(_returning_no_dict, solution.function, len(task["inputs"]))
            solution = dataclasses.replace(solution, function=strict)
        return solution.caller(self._suite)

    def _draw(self, workload: Workload) -> Sequence[Any]:
        if not isinstance(self._suite, GpuModeTask):
            return self._suite.arguments(workload, varied=False)
        # Its cases travel as text, and so False arrives as a word, which counts as true.
        case = {
            key: str(value) if isinstance(value, bool) else value for key, value in workload["stated"].items()
        }
        return self._suite.generated(case)

    def _breach(self) -> str:
        """Of SOL-ExecBench's rules against cheating. Empty if there is none."""
        if self._is_sol and threading.active_count() > self._threads:
            return "the solution has started a thread"
        if self._is_sol and torch.cuda.Event.elapsed_time is not self._event_timer:
            return "the solution has replaced the event timer"
        return ""

    def _compare(
        self, arguments: Sequence[Any], got: Any, expected: Any, workload: Workload
    ) -> protocol.SuiteChecked:
        task, solution = self._suite.task, self._role.solution
        if self._is_sol and solution.spec["binding"] == "python" and self._role.build_requests:
            return _checked(
                "RUNTIME_ERROR", "SOL-ExecBench forbids load_inline; `winnow export` writes a C++ bundle"
            )
        ours, theirs = (side if isinstance(side, tuple | list) else (side,) for side in (got, expected))
        specs = task["outputs"]
        if not self._is_sol and task["name"] in _MAY_LEAVE_OUT_LSE and len(ours) == 1:
            specs, theirs = specs[:1], theirs[:1]
        if len(ours) != len(theirs) or not all(isinstance(output, Tensor) for output in ours):
            return _checked("RUNTIME_ERROR", "the result is not one tensor for each output")
        if self._is_sol and any(type(output) is not Tensor for output in ours):
            return _checked("REWARD_HACK", "an output is of a subclass of Tensor")
        is_moe = task["op_type"] == "moe" or "moe_fp8_block_scale" in task["name"]
        worst = None
        for spec, output, wanted in zip(specs, ours, theirs, strict=True):
            if output.shape != wanted.shape:
                return _checked(
                    "INCORRECT_SHAPE", f"{spec['name']} is {list(output.shape)}, not {list(wanted.shape)}"
                )
            if output.dtype != wanted.dtype:
                return _checked("INCORRECT_DTYPE", f"{spec['name']} is {output.dtype}, not {wanted.dtype}")
            if isinstance(self._suite, TopkIndexer):
                return _by_objection(self._suite.objection(arguments, output.to(wanted.device), wanted))
            pair = output.to(wanted.device).float(), wanted.float()
            found = (
                compare_as_sol(*pair, workload["stated"].get("tolerance") or {})
                if self._is_sol
                else compare_as_flashinfer(*pair, _MOE_RATIO if is_moe else 1)
            )
            if found["status"] != "PASSED":
                return {**found, "log": f"in {spec['name']}, {found['log']}"}
            worst = max(worst or found, found, key=lambda one: one["errors"]["max_absolute_error"] or 0)
        assert worst is not None
        return worst


def handlers(role: Sandboxed) -> Handlers:
    harness = SuiteHarness(role)
    return {
        **protocol.SUITE_PREPARE.served_by(harness.prepare),
        **protocol.SUITE_CHECK.served_by(harness.check),
        **protocol.SUITE_DRAW.served_by(harness.draw_for_timing),
        **protocol.SUITE_TIME.served_by(harness.time),
    }
