"""KernelGYM's requests and responses, as hkust-nlp/KernelGYM defines them in kernelgym/server/api/models.py."""

from __future__ import annotations

import functools
import hashlib
import json
from dataclasses import dataclass

from winnow import _core
from winnow._requests import encode
from winnow._server.bodies import as_object, optional, required
from winnow._server.refusal import bad_request
from winnow._server.tools import Fields

_MOST_ID_CHARACTERS = 100
_UNMEASURED = -1.0
# The field, winnow's option, and KernelGYM's own limit.
_NUMBERS = (
    ("num_correct_trials", "trials", 20),
    ("num_perf_trials", "timed_calls", 1000),
    ("timeout", "timeout", 3600),
)
_COMPILED_REFERENCE = ("torch_compile", "torch-compile", "compile")
_ERROR_CODES = {
    "incorrect": "CORRECTNESS_ERROR",
    "build_error": "COMPILATION_ERROR",
    "crashed": "RUNTIME_ERROR",
    "timeout": "TIMEOUT_ERROR",
}
_VERDICT_FIELDS = (
    "compiled",
    "correctness",
    "decoy_kernel",
    "reference_runtime",
    "kernel_runtime",
    "speedup",
)


def identifier(fields: Fields, name: str) -> str:
    value = required(fields, name, str)
    if not 1 <= len(value) <= _MOST_ID_CHARACTERS:
        raise bad_request(f"{name} must have 1 to {_MOST_ID_CHARACTERS} characters")
    return value


def _switch(fields: Fields, *names: str) -> bool:
    """The first that is given counts."""
    given = [value for name in names if (value := optional(fields, name, bool)) is not None]
    return given[0] if given else True


def _options(fields: Fields) -> Fields:
    options: Fields = {"no_timing": not _switch(fields, "run_performance", "measure_performance")}
    for name, option, most in _NUMBERS:
        if isinstance(value := fields.get(name), float) and value.is_integer():
            fields = {**fields, name: int(value)}
        if (number := optional(fields, name, int)) is not None:
            if not 1 <= number <= most:
                raise bad_request(f"{name} must be from 1 to {most}")
            options[option] = number
    if backend := optional(fields, "reference_backend", str):
        options["baseline"] = "compile" if backend.lower() in _COMPILED_REFERENCE else "eager"
    return options


@dataclass(frozen=True)
class Order:
    """What is to be judged, and how."""

    reference: str
    kernel: str
    entry_point: str
    options: Fields
    seeks_decoy: bool

    def entry(self) -> Fields:
        return {"reference": self.entry_point, "candidate": f"{self.entry_point}New"}


@dataclass(frozen=True)
class Submission:
    task_id: str
    order: Order
    afresh: bool

    @functools.cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(encode(vars(self.order))).digest()

    @classmethod
    def read(cls, value: object) -> Submission:
        """Other fields are passed over, as KernelGYM does with those that it does not know."""
        fields = as_object(value, "a task")
        task_id = identifier(fields, "task_id")
        for name in ("workflow", "toolkit"):
            if (optional(fields, name, str) or "kernelbench").strip().lower() != "kernelbench":
                raise bad_request(f"{name} must be kernelbench")
        if (optional(fields, "resources", dict) or {}).get("gpus", 1) not in (0, 1, None):
            raise bad_request("resources may ask for one GPU at most")
        order = Order(
            reference=required(fields, "reference_code", str),
            kernel=required(fields, "kernel_code", str),
            entry_point=optional(fields, "entry_point", str) or "Model",
            options=_options(fields),
            seeks_decoy=_switch(fields, "run_triton_detection", "enable_triton_detection"),
        )
        return cls(task_id, order, bool(optional(fields, "force_refresh", bool)))


def without_verdict(message: str, code: str, metadata: Fields | None = None) -> Fields:
    failure = {"metadata": metadata, "error_message": message, "error_code": code}
    return {"status": "failed", **dict.fromkeys(_VERDICT_FIELDS), **failure}


def _is_decoy(evaluation: Fields) -> bool | None:
    """None if nothing shows whether a right candidate's own kernels ran."""
    if any(finding["code"] in ("no_custom_kernel", "low_kernel_share") for finding in evaluation["findings"]):
        return True
    return None if evaluation["verdict"] == "correct" and evaluation["kernel_share"] is None else False


def _coverage(evaluation: Fields) -> Fields:
    """What KernelGYM's reward for time coverage divides."""
    timing, share = evaluation["timing"], evaluation["kernel_share"]
    if timing is None or share is None:
        return {}
    total = timing["candidate_kernel_us"]["median"] or timing["candidate_us"]["median"]
    return {
        "custom_kernel_cuda_time_in_profiling_us": share * total,
        "total_kernel_run_time_in_profiling_us": total,
    }


def response_of(evaluation: Fields, order: Order) -> Fields:
    verdict, timing, text = evaluation["verdict"], evaluation["timing"], evaluation["text"].strip()
    if verdict == "problem_error":
        return without_verdict(text, "VALIDATION_ERROR", {"winnow": evaluation})
    as_kernelbench = json.loads(_core.exec_result(encode({"evaluation": evaluation, "host_time": False})))
    return {
        "status": "failed" if verdict == "build_error" else "completed",
        "compiled": verdict != "build_error",
        "correctness": verdict == "correct",
        "decoy_kernel": order.seeks_decoy and _is_decoy(evaluation),
        "reference_runtime": timing["reference_us"]["median"] / 1e3 if timing else _UNMEASURED,
        "kernel_runtime": timing["candidate_us"]["median"] / 1e3 if timing else _UNMEASURED,
        "speedup": timing["speedup"] if timing else 0.0,
        "metadata": {**as_kernelbench["metadata"], **_coverage(evaluation), "winnow": evaluation},
        "error_message": None if verdict == "correct" else text,
        "error_code": _ERROR_CODES.get(verdict),
    }
