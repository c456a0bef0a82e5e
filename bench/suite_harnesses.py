"""Runs a solution in its suite's own harness, on some of the problem's workloads, with no code of winnow's."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from harness import read_lines

PASSED = "PASSED"
POPCORN_STATUSES = (0, 112)  # Every case passed, or one failed its check.


@dataclass(frozen=True)
class Outcome:
    status: str
    ms: float | None = None


@dataclass(frozen=True)
class Job:
    problem: Path
    solution: Path
    ids: list[str]  # Of the workloads.
    folder: Path  # An empty one.
    timeout: float


class NoOutcome(Exception):
    """The harness ended without a verdict. Only its last words tell whether the solution is at fault."""


def last_words(done: subprocess.CompletedProcess[str]) -> NoOutcome:
    return NoOutcome(f"exit status {done.returncode}: {(done.stdout + done.stderr)[-1500:]}")


def run_python(
    job: Job, *words: object, keep_open: tuple[int, ...] = (), **variables: str
) -> subprocess.CompletedProcess[str]:
    """The harnesses start `python` and `ninja` by name, and solutions give their extensions the same names."""
    variables |= {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "TORCH_EXTENSIONS_DIR": str(job.folder / "extensions"),
    }
    try:
        return subprocess.run(
            [sys.executable, *map(str, words)],
            cwd=job.folder,
            env=os.environ | variables,
            pass_fds=keep_open,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=job.timeout,
        )
    except subprocess.TimeoutExpired:
        raise NoOutcome(f"still running after {job.timeout:g} s") from None


def write_lines(file: Path, values: list[Any]) -> Path:
    file.parent.mkdir(exist_ok=True)
    file.write_text("".join(json.dumps(value) + "\n" for value in values))
    return file


def outcomes_in(traces: list[Any]) -> dict[str, Outcome]:
    evaluations = {trace["workload"]["uuid"]: trace["evaluation"] for trace in traces}
    return {
        uuid: Outcome(one["status"], (one.get("performance") or {}).get("latency_ms"))
        for uuid, one in evaluations.items()
    }


def sol_execbench(job: Job) -> dict[str, Outcome]:
    chosen = [one for one in read_lines(job.problem / "workload.jsonl") if one["uuid"] in job.ids]
    traces = job.folder / "traces.jsonl"
    done = run_python(
        job,
        *("-m", "sol_execbench.cli.main", "--definition", job.problem / "definition.json"),
        *("--workload", write_lines(job.folder / "workload.jsonl", chosen), "--solution", job.solution),
        *("--compile-timeout", int(job.timeout), "--output", traces),
    )
    if not traces.exists():
        raise last_words(done)
    return outcomes_in(read_lines(traces))


def flashinfer(job: Job) -> dict[str, Outcome]:
    """The harness takes whole data sets, so this makes one with a single solution."""
    root = next(folder.parent for folder in job.problem.parents if folder.name == "definitions")
    name, data_set = json.loads(job.problem.read_text())["name"], job.folder / "data"
    for kind, file in (("definitions", job.problem), ("solutions", job.solution)):
        (data_set / kind).mkdir(parents=True)
        shutil.copy(file, data_set / kind)
    (data_set / "blob").symlink_to(root / "blob")
    traces = read_lines(*root.glob("workloads/**/*.jsonl"))
    chosen = [one for one in traces if one["definition"] == name and one["workload"]["uuid"] in job.ids]
    write_lines(data_set / "workloads" / "chosen.jsonl", chosen)
    words = ["-m", "flashinfer_bench", "run", "--local", data_set, "--timeout", int(job.timeout)]
    done = run_python(job, *words, FIB_CACHE_PATH=str(job.folder / "cache"))
    if not (outcomes := outcomes_in(read_lines(*data_set.glob("traces/**/*.jsonl")))):
        raise last_words(done)
    return outcomes


def popcorn(job: Job, script: str, mode: str, cases: dict[str, dict[str, Any]]) -> dict[str, Outcome]:
    """Starts the task's script as GPU MODE's server does."""
    lines = ("; ".join(f"{key}: {value}" for key, value in case.items()) for case in cases.values())
    (job.folder / "cases").write_text("".join(line + "\n" for line in lines))
    with (job.folder / "results").open("w+") as results:
        number = results.fileno()
        done = run_python(job, script, mode, "cases", keep_open=(number,), POPCORN_FD=str(number))
        results.seek(0)
        said = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in results)}
    if done.returncode not in POPCORN_STATUSES:
        raise last_words(done)
    outcomes = {}
    for index, name in enumerate(cases):
        mean_ns = said.get(f"{mode}.{index}.mean")
        passed = mean_ns is not None or said.get(f"{mode}.{index}.status") == "pass"
        outcomes[name] = Outcome(PASSED if passed else "FAILED", float(mean_ns) / 1e6 if mean_ns else None)
    return outcomes


def gpu_mode(job: Job) -> dict[str, Outcome]:
    task = yaml.safe_load((job.problem / "task.yml").read_text())
    for file in task["files"]:
        source = job.solution if file["source"] == "@SUBMISSION@" else job.problem / file["source"]
        shutil.copy(source, job.folder / file["name"])
    outcomes = {}
    for mode in ("test", "benchmark"):
        cases = {f"{mode}.{index}": case for index, case in enumerate(task[mode + "s"])}
        if chosen := {name: case for name, case in cases.items() if name in job.ids}:
            outcomes |= popcorn(job, task["config"]["main"], mode, chosen)
    return outcomes


def harness_of(problem: Path) -> tuple[str, Callable[[Job], dict[str, Outcome]]]:
    if problem.is_file():
        return "FlashInfer", flashinfer
    return ("GPU MODE", gpu_mode) if (problem / "task.yml").exists() else ("SOL-ExecBench", sol_execbench)
