"""Turns a caller's arguments into what the native core takes."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypedDict

from winnow import _core
from winnow.errors import UsageError

PACKAGE = os.path.dirname(os.path.abspath(__file__))
JUDGE_ARGUMENTS = frozenset({"devices", "ray", "remote", "store"})  # Those that are no options.


class Options(TypedDict, total=False):
    """The options of `winnow eval`."""

    device: str
    seed: int | None
    precision: Literal["default", "fp32", "tf32", "fp16", "bf16"]
    build: Literal["auto", "fast", "stock"]
    timeout: float
    trials: int
    strict: bool
    robust: bool
    require_kernel: bool
    min_kernel_share: float | None
    tolerance: float | None
    draws: Literal["all", "own"]
    sanitize: bool
    require_sandbox: bool
    warm_cache: bool
    baseline: Literal["eager", "compile", "both"] | str | os.PathLike[str]
    energy: bool
    allow_read: Sequence[str | os.PathLike[str]]
    set: Mapping[str, object] | Sequence[str]
    workloads: Sequence[str | int] | str | int
    fit: bool
    fit_mb: float | None
    vary_shapes: bool
    ranks: int
    mode: Literal["auto", "train", "eval"]
    backward: bool
    protocol: Literal["winnow", "kernelbench", "native"]
    timer: Literal["auto", "events"]
    timed_calls: int | None
    timeout_scale: float


class VerdictOptions(Options, total=False):
    """With the two flags of `winnow eval` that choose the kind of verdict, and so mean nothing to a toolbox."""

    no_timing: bool
    final: bool


@dataclass(frozen=True)
class Source:
    """Text that is never taken for a path, whatever it says. Wrap a model's reply in it.

    `folder` is where a problem's data files lie.
    """

    text: str
    name: str | None = None
    folder: str | os.PathLike[str] | None = None


Code = str | os.PathLike[str] | Source


def suite_problem(
    suite: str | os.PathLike[str],
    level: int | None = None,
    id: int | None = None,
    variant: str = "original",
    problem: str | None = None,
) -> Path:
    """The problem that `--suite`, `--level`, `--id`, `--variant` and `--problem` name."""
    choice = encode({"level": level, "id": id, "variant": variant, "name": problem})
    return Path(os.fsdecode(_core.suite_problem(os.fsencode(suite), choice)))


def _is_a_path(text: str) -> bool:
    return "\n" not in text and (text.endswith((".py", ".json", ".yml")) or os.path.isdir(text))


def _name_and_text(code: Code, role: str) -> tuple[bytes, bytes | None]:
    """A path has no text."""
    if isinstance(code, os.PathLike) or (isinstance(code, str) and _is_a_path(code)):
        return os.fsencode(code), None
    source = code if isinstance(code, Source) else Source(code)
    if not isinstance(source.text, str):
        raise UsageError(f"the {role} must be a path or text, not {type(source.text).__name__}")
    return (source.name or f"{role}.py").encode(), source.text.encode(errors="replace")


def load_problem(problem: Code) -> dict[str, Any]:
    """As a request has it. A single word names a problem that winnow ships."""
    if isinstance(problem, str) and problem.isidentifier():
        problem = Path(problem)
    name, text = _name_and_text(problem, "problem")
    loaded: dict[str, Any] = json.loads(_core.load_problem(os.fsencode(PACKAGE), name, text))
    if isinstance(problem, Source) and problem.folder:
        loaded["source"]["folder"] = os.path.realpath(problem.folder)
    return loaded


def load_candidate(candidate: Code, entry_points: Mapping[str, str]) -> object:
    """As a request has it."""
    return json.loads(_core.load_candidate(encode(entry_points), *_name_and_text(candidate, "candidate")))


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # NumPy's numbers.
        return value.tolist()
    raise TypeError(f"{value!r} is not a number, a string, a path or a list")


def encode(document: object) -> bytes:
    try:
        text = json.dumps(document, default=_plain, allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise UsageError(str(error)) from None
    return text.encode(errors="replace")


def checked_options(options: Mapping[str, object]) -> dict[str, object]:
    given = {name: value for name, value in options.items() if value is not None}
    if misplaced := given.keys() & {"suite", "level", "id", "variant"}:
        raise UsageError(f"'{min(misplaced)}' names a problem: pass winnow.suite_problem(...) as the problem")
    if misplaced := given.keys() & JUDGE_ARGUMENTS:
        raise UsageError(f"'{min(misplaced)}' is an argument of winnow.Judge(...)")
    if "token" in given:
        raise UsageError("a server's token goes into the variable WINNOW_TOKEN")
    if "device" in given:
        given["device"] = str(given["device"])  # It may be a torch.device.
    if (chosen := given.get("workloads")) is not None:
        given["workloads"] = [
            str(one) for one in (chosen if isinstance(chosen, list | tuple | range) else [chosen])
        ]
    if isinstance(constants := given.get("set"), Mapping):
        plain = {
            name: value.tolist() if hasattr(value, "tolist") else value for name, value in constants.items()
        }
        given["set"] = [f"{name}={value!r}" for name, value in plain.items()]
    checked: dict[str, object] = json.loads(_core.check_options(encode(given)))
    return checked


def split_kind(options: Mapping[str, object]) -> tuple[dict[str, object], dict[str, object]]:
    """VerdictOptions, as their own two flags and the rest."""
    rest = dict(options)
    kind = {name: value for name in ("no_timing", "final") if (value := rest.pop(name, None)) is not None}
    for name, value in kind.items():
        if not isinstance(value, bool):
            raise UsageError(f"{name} must be true or false")
    return kind, rest


def tool_for(kind: Mapping[str, object]) -> dict[str, object]:
    """The fields of a request for that kind of verdict."""
    if kind.get("final") and kind.get("no_timing"):
        raise UsageError("final and no_timing exclude each other")
    tool = "submit_kernel" if kind.get("final") else "run_correctness"
    return {"tool": tool, "arguments": {"timing": not kind.get("no_timing")}}
