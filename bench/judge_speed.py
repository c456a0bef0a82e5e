"""What one more candidate costs a warm judge, on a 1,024 x 1,024 elementwise problem.

    python bench/judge_speed.py [--kernelbench CHECKOUT]
    python bench/judge_speed.py --device cpu [--size 64]

Every candidate is right, and has a text that no cache has seen. On the CPU, the Triton candidate compiles its
kernel and launcher for a Hopper GPU, and computes with PyTorch. That shows Triton's set-up and nothing else.
"""

import argparse
import dataclasses
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import winnow
from harness import WINNOW, Bench, bench_on, module_source
from right_kernels import LEAKY_BLEND
from turnaround import new_candidate

TRITON = """
import triton
import triton.language as tl
BLOCK = 256
WARPS = 4
@triton.jit
def blend_{number}(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = 2 * tl.load(x + at, at < n) + tl.load(y + at, at < n)
    tl.store(out + at, tl.where(v < 0, 0.125 * v, v), at < n)
"""
LAUNCH = """def run(x, y):
    out = torch.empty_like(x)
    blend_{number}[triton.cdiv(x.numel(), BLOCK),](x, y, out, x.numel(), BLOCK, num_warps=WARPS)
    return out
"""
COMPILE_ONLY = """import ctypes, pathlib
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import driver
from triton.runtime.build import compile_module_from_src
ctypes.CDLL("/usr/local/cuda/lib64/stubs/libcuda.so", ctypes.RTLD_GLOBAL)
types = {{"x": "*fp32", "y": "*fp32", "out": "*fp32", "n": "i32", "BLOCK": "constexpr"}}
triton.compile(triton.compiler.ASTSource(blend_{number}, types, {{"BLOCK": BLOCK}}), GPUTarget("cuda", 90, 32))
stubs = {{"cuda_utils": pathlib.Path(driver.dirname, "driver.c").read_text(),
         "__triton_launcher": driver.make_launcher({{(4,): BLOCK}}, types, None)}}
for name, text in stubs.items():
    compile_module_from_src(text, name, [], driver.include_dirs)
def run(x, y):
    return F.leaky_relu(2 * x + y, 0.125)
"""
NUMBERS = itertools.count()


def problem(size: int) -> str:
    inputs = f"torch.randn({size}, {size}), torch.randn({size}, {size})"
    return dataclasses.replace(LEAKY_BLEND, inputs=inputs).problem


def candidate(kind: str, device: str) -> str:
    number = next(NUMBERS)
    if kind == "cuda":
        return new_candidate(device, number)
    rest = COMPILE_ONLY if device == "cpu" else LAUNCH
    return module_source("ModelNew", "x, y", "run(x, y)") + (TRITON + rest).format(number=number)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def judge_rows(device: str, size: int, batch: int) -> dict[str, float]:
    rows = {}
    with winnow.Judge(device, require_kernel=device != "cpu") as judge:

        def judged(kind: str, count: int = 1, size: int = size) -> None:
            for result in judge.batch([(problem(size), candidate(kind, device)) for _ in range(count)]):
                assert result.correct and result.timing, result.findings

        for kind in ("cuda", "triton"):
            judged(kind), judged(kind)
            rows[f"a new {kind} candidate, s"] = statistics.median(
                seconds(lambda kind=kind: judged(kind)) for _ in range(5)
            )
            rows[f"{kind} candidates an hour"] = 3600 * batch / seconds(lambda kind=kind: judged(kind, batch))
        rows["a new problem with its first candidate, s"] = statistics.median(
            seconds(lambda more=more: judged("triton", size=size + 16 * more)) for more in (1, 2, 3)
        )
    return rows


def seconds_for_a_variant(bench: Bench, size: int) -> float:
    """From how far apart `tune` announces them on average, once its workers have each had their first."""
    files = bench.write(problem(size)), bench.write(candidate("triton", bench.device))
    blocks = ",".join(str(2**power) for power in range(5, 12))
    words = ["tune", *files, f"BLOCK={blocks}", "WARPS=2,4,8,16", "--device", bench.device, "--no-record"]
    with subprocess.Popen(
        [*WINNOW, *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as tuning:
        lines = [(time.perf_counter(), line) for line in tuning.stderr or ()]
    assert tuning.returncode == 0, "".join(line for _, line in lines)
    starts = [moment for moment, line in lines if line.startswith("variant ")]
    return (starts[-1] - starts[7]) / len(starts[8:])


def kernelbench_rows(checkout: Path, size: int) -> dict[str, float]:
    kinds = ["triton"] * 6 + ["cuda"]
    job = {"problem": problem(size), "candidates": [[kind, candidate(kind, "cuda")] for kind in kinds]}
    script = Path(__file__).with_name("kernelbench_speed.py")
    output = subprocess.check_output([sys.executable, script, checkout], input=json.dumps(job), text=True)
    times = json.loads(output.splitlines()[-1])
    return {
        "KernelBench: its first triton candidate, s": times[0],
        "KernelBench: a new triton candidate, s": statistics.median(times[1:6]),
        "KernelBench: a new cuda candidate, s": times[-1],
    }


def show(rows: dict[str, float]) -> None:
    for name, value in rows.items():
        print(f"{name:46} {value:9.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--size", type=int, default=1024)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--kernelbench", type=Path)
    arguments = parser.parse_args()
    with bench_on(arguments.device) as bench:
        os.environ.update(bench.environment)
        show(judge_rows(arguments.device, arguments.size, arguments.batch))
        show({"one more variant in tune, s": seconds_for_a_variant(bench, arguments.size)})
        if arguments.kernelbench:
            os.environ.update(TRITON_HOME=str(bench.folder), TORCH_EXTENSIONS_DIR=str(bench.folder / "built"))
            show(kernelbench_rows(arguments.kernelbench, arguments.size))


if __name__ == "__main__":
    main()
