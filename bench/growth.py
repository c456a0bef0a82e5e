"""Whether a warm judge grows: over many candidates, with tensors ten times larger, and over many problems.

python bench/growth.py [--device cuda] [--candidates 500]
"""

import argparse
import itertools
import subprocess
import time
from pathlib import Path

from harness import Bench, bench_on, module_source, problem_source

PROBLEM = problem_source("x", "torch.randn(4096)", "x * 2")
# Mostly faults, as in a real search.
FORWARDS = {
    "x + x": "correct",
    "x * 3": "incorrect",
    "x.mul_(2)": "incorrect",
    "x[1:]": "incorrect",
    "x.missing": "crashed",
    "__import__('os').abort()": "crashed",
    "x +": "build_error",
}


def family(pid: int) -> list[int]:
    children = (
        int(child)
        for task in Path(f"/proc/{pid}/task").glob("*/children")
        for child in task.read_text().split()
    )
    return [pid, *(member for child in children for member in family(child))]


def usage(server: int) -> str:
    """Of the server and its descendants, without those that are on their way out."""
    kibibytes = descriptors = processes = 0
    for pid in family(server):
        try:
            fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
            kibibytes += sum(int(fields[name].split()[0]) for name in ("RssAnon", "RssShmem"))
            descriptors += len(list(Path(f"/proc/{pid}/fd").iterdir()))
            processes += 1
        except (KeyError, FileNotFoundError, ProcessLookupError):
            continue
    return f"{kibibytes / 1024:.0f} MiB of host memory, {descriptors} descriptors, {processes} processes"


def many_candidates(bench: Bench, count: int) -> None:
    with bench.server() as server:
        for number, (forward, wanted) in zip(range(1, count + 1), itertools.cycle(FORWARDS.items())):
            said = bench.evaluate(PROBLEM, module_source("ModelNew", "x", forward) + f"# {number}\n")[
                "verdict"
            ]
            if said != wanted:
                raise SystemExit(f"candidate {number}, {forward}: {said}")
            if number % max(count // 5, 1) == 0:
                print(f"after {number} candidates: {usage(server)}", flush=True)


def larger_tensors(bench: Bench) -> None:
    candidate = module_source("ModelNew", "x", "x + x")
    for elements in (10**power for power in ((5, 6, 7) if bench.device == "cpu" else (6, 7, 8))):
        with bench.server() as server:
            bench.evaluate(PROBLEM, module_source("ModelNew", "x", "x"))
            result = bench.correct(problem_source("x", f"torch.randn({elements})", "x * 2"), candidate)
            print(f"{elements:>11,} elements: {result['wall']:.2f} s, {usage(server)}", flush=True)


def gpu_mebibytes() -> str:
    query = ["nvidia-smi", "--query-gpu=memory.used,memory.total", "--format=csv,noheader"]
    return subprocess.check_output(query, text=True).strip().replace(",", " of")


def idle_problems(bench: Bench) -> None:
    with bench.server():
        for number in range(2, 18):
            problem = problem_source("x", "torch.randn(64)", f"x * {number}")
            bench.correct(problem, module_source("ModelNew", "x", f"{number} * x"))
        time.sleep(1)
        print(f"16 idle problems of 64 floats: {gpu_mebibytes()} in use on the GPU", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--candidates", type=int, default=500)
    options = parser.parse_args()
    with bench_on(options.device) as bench:
        many_candidates(bench, options.candidates)
        larger_tensors(bench)
        if bench.device != "cpu":
            idle_problems(bench)


if __name__ == "__main__":
    main()
