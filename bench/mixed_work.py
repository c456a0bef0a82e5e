"""How long a small candidate's verdict takes beside long work, against its time alone.

    python bench/mixed_work.py [--device cpu] [--apart] [--only WORD]

Small candidates are judged one after another for as long as the long work lasts, in the same judge or, with
--apart, in another process than it.
"""

import argparse
import contextlib
import functools
import itertools
import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator

import winnow
from harness import WINNOW, Bench, bench_on, module_source, problem_source

SMALL = problem_source("x", "torch.randn(64, 64)", "x * 2")
DOUBLES = module_source("ModelNew", "x", "x + x")
SLOW_BUILD = (
    DOUBLES
    + """from torch.utils.cpp_extension import load_inline
load_inline("slow", "#include <torch/torch.h>\\nint f() { return torch::nn::Linear(2, 2)->weight.dim(); }", functions="f")
"""
)
# As an autotuner does, it computes on the host and launches a little, for a long time.
LONG_AUTOTUNE = (
    module_source("ModelNew", "x", "tuned(x)")
    + """import time
rounds = list(range(300))
def tuned(x):
    while rounds:
        rounds.pop()
        start = time.process_time()
        while time.process_time() < start + 0.05:
            pass
        (x + x).sum().item()
    return x + x
"""
)
NUMBERS = itertools.count()


def long_work(device: str) -> dict[str, tuple[str, str, dict[str, str]]]:
    size = 2048 if device == "cpu" else 16384
    product = "x @ x"
    huge = problem_source("x", f"torch.randn({size}, {size})", product)
    other = problem_source("x", "torch.randn(32, 32)", "x * 2")
    return {
        "a huge problem": (huge, module_source("ModelNew", "x", product), {}),
        "a slow build": (other, SLOW_BUILD, {}),
        "a long autotune": (other, LONG_AUTOTUNE, {}),
        "a baseline that compiles": (other, DOUBLES, {"baseline": "compile"}),
    }


def small_seconds(judge: winnow.Judge) -> float:
    start = time.perf_counter()
    assert judge.evaluate(SMALL, f"{DOUBLES}# {next(NUMBERS)}\n").timing
    return time.perf_counter() - start


@contextlib.contextmanager
def in_the_judge(
    judge: winnow.Judge, problem: str, code: str, **options: str
) -> Iterator[Callable[[], bool]]:
    work = judge.submit(problem, code, **options)
    yield work.done
    assert work.result().correct, work.result().findings


@contextlib.contextmanager
def in_a_command(bench: Bench, problem: str, code: str, **options: str) -> Iterator[Callable[[], bool]]:
    words = ["eval", bench.write(problem), bench.write(code), "--device", bench.device, "--no-record"]
    words += [f"--{name}={value}" for name, value in options.items()]
    with subprocess.Popen([*WINNOW, *map(str, words)], stdout=subprocess.DEVNULL) as command:
        yield lambda: command.poll() is not None
    assert command.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--apart", action="store_true")
    parser.add_argument("--only", default="", help="a part of the long work's name")
    arguments = parser.parse_args()
    # Even ones would keep in step with a long timing's turns, and miss their starts.
    pauses = random.Random(0)
    with bench_on(arguments.device) as bench:
        os.environ.update(bench.environment)
        with winnow.Judge(arguments.device, require_kernel=False) as judge:
            alone = statistics.median([small_seconds(judge) for _ in range(7)][2:])
            print(f"alone: {alone:.2f} s", flush=True)
            running = functools.partial(
                *((in_a_command, bench) if arguments.apart else (in_the_judge, judge))
            )
            for name, (problem, code, options) in long_work(arguments.device).items():
                if arguments.only not in name:
                    continue
                start, times = time.perf_counter(), []
                with running(problem, code, **options) as is_done:
                    while not is_done():
                        times.append(small_seconds(judge))
                        time.sleep(pauses.uniform(0, 1))
                print(
                    f"beside {name}, which took {time.perf_counter() - start:.0f} s: {len(times)} verdicts, "
                    f"median {statistics.median(times):.2f} s, worst {max(times):.2f} s",
                    flush=True,
                )


if __name__ == "__main__":
    main()
