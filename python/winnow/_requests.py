"""Turns a caller's arguments into what the native core takes."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypedDict

from winnow import _core
from winnow.errors import UsageError

PACKAGE = os.path.dirname(os.path.abspath(__file__))


class Options(TypedDict, total=False):
    """The options of `winnow eval`."""

    device: str
    seed: int | None
    precision: Literal["default", "fp32", "tf32", "fp16", "bf16"]
    build: Literal["auto", "fast", "stock"]
    timeout: float
    trials: int
    strict: bool
    require_kernel: bool
    min_kernel_share: float | None
    tolerance: float | None
    draws: Literal["all", "own"]
    sanitize: bool
    require_sandbox: bool
    warm_cache: bool
    baseline: Literal["eager", "compile", "both"]
    energy: bool
    allow_read: Sequence[str | os.PathLike[str]]
    set: Mapping[str, object] | Sequence[str]
    fit: bool
    fit_mb: float | None
    vary_shapes: bool
    ranks: int
    mode: Literal["auto", "train", "eval"]
    backward: bool
    protocol: Literal["winnow", "kernelbench"]
    timer: Literal["auto", "events"]
    timed_calls: int | None
    timeout_scale: float


@dataclass(frozen=True)
class Source:
    """Text that is never taken for a path, whatever it says. Wrap a model's reply in it.

    `folder` is where a problem's data files lie.
    """

    text: str
    name: str | None = None
    folder: str | os.PathLike[str] | None = None


Code = str | os.PathLike[str] | Source


def suite_problem(suite: str | os.PathLike[str], level: int, id: int, variant: str = "original") -> Path:
    """The problem that `--suite`, `--level`, `--id` and `--variant` name."""
    return Path(os.fsdecode(_core.suite_problem(os.fsencode(suite), level, id, variant)))


def _is_path(code: str | os.PathLike[str]) -> bool:
    return not isinstance(code, str) or ("\n" not in code and code.endswith(".py"))


def load(code: Code, default_name: str) -> tuple[str, str]:
    """The name and the text."""
    given = code.text if isinstance(code, Source) else code
    if not isinstance(given, str if isinstance(code, Source) else (str, os.PathLike)):
        role = default_name.removesuffix(".py")
        raise UsageError(f"the {role} must be a path or text, not {type(given).__name__}")
    if isinstance(code, str) and not _is_path(code):
        code = Source(code)
    if isinstance(code, Source):
        name = code.name or default_name
        return name, _core.clean_source(name, code.text.encode(errors="replace")).decode()
    path = os.fsencode(code)
    return path.decode(errors="replace"), _core.read_source(path).decode()


def problem_fields(problem: Code) -> dict[str, str]:
    """Of a request. A single word names a problem that winnow ships."""
    if isinstance(problem, str) and problem.isidentifier():
        problem = Path(os.fsdecode(_core.find_problem(os.fsencode(PACKAGE), problem.encode())))
    name, text = load(problem, "problem.py")
    if isinstance(problem, Source):
        folder = os.path.realpath(problem.folder) if problem.folder else ""
    else:
        folder = os.path.dirname(os.path.realpath(problem)) if _is_path(problem) else ""
    return {"problem_name": name, "problem_source": text, "problem_folder": folder}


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
    if "device" in given:
        given["device"] = str(given["device"])  # It may be a torch.device.
    if isinstance(constants := given.get("set"), Mapping):
        plain = {
            name: value.tolist() if hasattr(value, "tolist") else value for name, value in constants.items()
        }
        given["set"] = [f"{name}={value!r}" for name, value in plain.items()]
    checked: dict[str, object] = json.loads(_core.check_options(encode(given)))
    return checked
