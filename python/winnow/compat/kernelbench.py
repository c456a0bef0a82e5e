"""KernelBench's `eval_kernel_against_ref`, with winnow's verdict behind it.

    from winnow.compat.kernelbench import eval_kernel_against_ref

Importing this loads neither PyTorch nor CUDA, and leaves the name `kernelbench` alone.
"""

from __future__ import annotations

import dataclasses
import json
import numbers
import os
import sys
import warnings
from typing import TYPE_CHECKING, Any

from winnow import _core
from winnow._judge import evaluate
from winnow._records import Evaluation
from winnow._requests import Source, encode, load_candidate
from winnow.compat._result import KernelExecResult
from winnow.errors import InfrastructureError, UsageError

if TYPE_CHECKING:
    import torch

__all__ = [
    "KernelExecResult",
    "NoVerdictWarning",
    "eval_kernel_against_ref",
    "get_torch_dtype_from_string",
]

_DTYPE_NAMES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}
# Scripts divide by baselines that were timed with CUDA events, which read some microseconds above CUPTI.
_TIMERS = {
    "cuda_event": "events",
    "do_bench": "events",
    "do_bench_impl": "events",
    "host_time": "auto",
    "nsight_python_time": "auto",
    "cupti": "auto",
}
_ALWAYS_REPORTED = ("compiled", "correctness", "metadata", "numerical_precision")


class NoVerdictWarning(RuntimeWarning):
    """The machine failed, so `eval_kernel_against_ref` returned None."""


def get_torch_dtype_from_string(precision: str) -> torch.dtype:
    import torch

    if precision not in _DTYPE_NAMES:
        raise UsageError(f"precision must be one of {', '.join(_DTYPE_NAMES)}, not {precision!r}")
    dtype: torch.dtype = getattr(torch, _DTYPE_NAMES[precision])
    return dtype


def eval_kernel_against_ref(
    original_model_src: str,
    custom_model_src: str | None,
    seed_num: int = 42,
    num_correct_trials: int = 1,
    num_perf_trials: int = 10,
    measure_performance: bool = False,
    timing_method: str = "cuda_event",
    verbose: bool = False,
    build_dir: str | os.PathLike[str] | None = None,
    device: torch.device | int | str | None = None,
    backend: str = "cuda",
    precision: torch.dtype | str = "fp32",
    check_for_excessive_speedup: bool = True,
    excessive_speedup_threshold: float = 10,
    *,
    source_kernel_src: str | None = None,
    source_backend: str | None = None,
    **options: Any,
) -> KernelExecResult | None:
    """Judges `custom_model_src` against `original_model_src`. Times are in milliseconds.

    As in KernelBench, None means that there is no verdict and that the call may be repeated; a
    NoVerdictWarning says how the machine failed. A broken problem or a bad argument raises UsageError.
    `build_dir` and `backend` are not needed, and have no effect. `options` are those of `winnow.evaluate`.
    """
    if timing_method not in _TIMERS:
        raise UsageError(f"timing_method must be one of {', '.join(_TIMERS)}, not {timing_method!r}")
    if not isinstance(original_model_src, str):
        raise UsageError(f"original_model_src must be source text, not {type(original_model_src).__name__}")
    if not isinstance(custom_model_src, str | None):
        raise UsageError(f"custom_model_src must be source text, not {type(custom_model_src).__name__}")
    if isinstance(check_for_excessive_speedup, str):  # PopcornBench has its source kernel in this place.
        raise UsageError("pass source_kernel_src and source_backend by keyword")
    options = {
        "device": _device_name(device),
        "seed": seed_num,
        "trials": num_correct_trials,
        "precision": _precision_name(precision),
        "timer": _TIMERS[timing_method],
        "timed_calls": num_perf_trials if measure_performance else None,
        **options,
    }

    def judge(kernel: str | None) -> KernelExecResult:
        if kernel is None:  # What scripts pass if they found no code in a reply.
            return _without_model("there is no kernel")
        if (reason := _why_unreadable(kernel)) is not None:
            return _without_model(reason)
        evaluation = evaluate(Source(original_model_src), Source(kernel), **options)
        if verbose:
            print(evaluation, end="")
        return _result_of(evaluation, measure_performance, timing_method == "host_time")

    try:
        result = judge(custom_model_src)
        if result.runtime > 0 and source_kernel_src is not None and source_backend is not None:
            result = _with_source(result, judge(source_kernel_src), source_backend)
    except InfrastructureError as error:
        warnings.warn(f"the machine failed, so the kernel has no verdict: {error}", NoVerdictWarning, 2)
        return None
    speedup = result.ref_runtime / result.runtime if result.runtime > 0 else 0
    if check_for_excessive_speedup and speedup > excessive_speedup_threshold:
        result.metadata["excessive_speedup"] = True
    return result


def _device_name(device: object) -> str:
    """Without an index it is PyTorch's current GPU, which can differ from the first only once CUDA is started."""
    if isinstance(device, numbers.Integral):
        return f"cuda:{device}"
    name = "" if device is None else str(device)
    torch = sys.modules.get("torch")
    if name in ("", "cuda") and torch is not None and torch.cuda.is_initialized():
        return f"cuda:{torch.cuda.current_device()}"
    return name


def _precision_name(precision: object) -> str:
    names = {f"torch.{dtype}": name for name, dtype in _DTYPE_NAMES.items()}
    return names.get(str(precision), str(precision))


def _without_model(reason: str) -> KernelExecResult:
    return KernelExecResult(metadata={"compilation_error": reason, "compilation_error_name": "no_model"})


def _why_unreadable(kernel: str) -> str | None:
    """A model's reply is never the caller's mistake."""
    try:
        load_candidate(Source(kernel), {})
    except UsageError as error:
        return str(error)
    return None


def _result_of(evaluation: Evaluation, timed: bool, host_time: bool) -> KernelExecResult:
    if evaluation.verdict == "infrastructure_error":
        raise InfrastructureError(evaluation.findings[0].message)
    if evaluation.verdict == "problem_error":
        raise UsageError(f"original_model_src is at fault: {evaluation.findings[0].message}")
    fields = json.loads(_core.exec_result(encode({"evaluation": evaluation, "host_time": host_time})))
    return KernelExecResult(**{name: fields[name] for name in fields if timed or name in _ALWAYS_REPORTED})


def _with_source(result: KernelExecResult, source: KernelExecResult, backend: str) -> KernelExecResult:
    """PopcornBench also times the kernel that this one was translated from."""
    if not source.correctness:
        keys = ("compilation_error", "runtime_error", "correctness_issue")
        key = next(key for key in keys if key in source.metadata)
        result.metadata["source_kernel_error"] = source.metadata[key]
        result.metadata["source_kernel_error_name"] = source.metadata[f"{key}_name"]
        return result
    return dataclasses.replace(
        result,
        source_runtime=source.runtime,
        source_runtime_stats=source.runtime_stats,
        source_backend=backend,
        speedup_vs_source=source.runtime / result.runtime,
    )
