"""Pairs of a reference and a candidate, timed without winnow: by graph replay and by a plain loop.

python bench/timing_pairs.py    # prints both as JSON, for timing_trust.py
"""

import json
import runpy
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import module_source, problem_source

GELU = "0.5 * x * (1 + torch.tanh(0.79788456 * (x + 0.044715 * x**3)))"
CHAIN = "__import__('functools').reduce(lambda y, _: y * 1.001, range(100), x)"


def triton(expression: str) -> str:
    return f"""import triton, triton.language as tl
@triton.jit
def kernel(source, target, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(source + i, i < n)
    tl.store(target + i, {expression}, i < n)
def fused(x):
    y = torch.empty_like(x)
    kernel[(triton.cdiv(len(x), 1024),)](x, y, len(x), BLOCK=1024)
    return y
""" + module_source("ModelNew", "x", "fused(x)")


def elementwise(elements: int, reference: str, candidate: str) -> tuple[str, str]:
    return problem_source("x", f"torch.randn({elements})", reference), candidate


FUSED_GELU = triton("x * tl.sigmoid(1.59576912 * (x + 0.044715 * x * x * x))")
HEADS = ", ".join(["torch.randn(4, 16, 1024, 64, dtype=torch.bfloat16)"] * 3)
PAIRS = {
    "ReLU, 1 launch, 65,536": elementwise(1 << 16, "x.relu()", triton("tl.maximum(x, 0.0)")),
    "Swish, 2 launches, 1,048,576": elementwise(1 << 20, "x * x.sigmoid()", triton("x * tl.sigmoid(x)")),
    "GELU, 8 launches, 65,536": elementwise(1 << 16, GELU, FUSED_GELU),
    "GELU, 8 launches, 1,048,576": elementwise(1 << 20, GELU, FUSED_GELU),
    "GELU, 8 launches, 16,777,216": elementwise(1 << 24, GELU, FUSED_GELU),
    "100 products, 65,536": elementwise(1 << 16, CHAIN, module_source("ModelNew", "x", "x * 1.001**100")),
    "Softmax, 5 launches, 4,096 x 1,024": (
        problem_source("x", "torch.randn(4096, 1024)", "(e := (x - x.amax(1, True)).exp()) / e.sum(1, True)"),
        module_source("ModelNew", "x", "x.softmax(1)"),
    ),
    "Attention, bf16, 4 x 16 x 1,024 x 64": (
        problem_source("q, k, v", HEADS, "(q @ k.mT / 8).softmax(-1) @ v"),
        module_source("ModelNew", "q, k, v", "F.scaled_dot_product_attention(q, k, v)"),
    ),
    "Two products as one, fp32, 2,048": (
        problem_source("a, b", "torch.randn(2048, 2048), torch.randn(2048, 2048)", "a @ b + a.mT @ b"),
        module_source("ModelNew", "a, b", "(a + a.mT) @ b"),
    ),
}


def microseconds(runs: list[Callable[[], object]], calls: int) -> list[float]:
    """They take turns, since the host's pace drifts."""
    import torch

    times: list[list[float]] = [[] for _ in runs]
    for _ in range(15):
        for run, own in zip(runs, times, strict=True):
            start = time.perf_counter()
            run()
            torch.cuda.synchronize()
            own.append((time.perf_counter() - start) * 1e6 / calls)
    return [statistics.median(own[2:]) for own in times]


def repeat(call: Callable[..., object], arguments: list[object], times: int) -> None:
    for _ in range(times):
        call(*arguments)


def time_pair(problem: str, candidate: str, file: Path, calls: int = 50) -> dict[str, list[float]]:
    import torch

    file.write_text(problem + candidate)  # Triton reads its kernels' source.
    names = runpy.run_path(str(file))
    inputs = [tensor.cuda() for tensor in names["get_inputs"]()]
    loops = [partial(repeat, names[side](), inputs, calls) for side in ("Model", "ModelNew")]
    looped, replays = microseconds(loops, calls), []
    for loop in loops:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            loop()
        replays.append(partial(repeat, graph.replay, [], 4))
    return {"graph": microseconds(replays, 4 * calls), "loop": looped}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        files = (Path(folder, f"pair{index}.py") for index in range(len(PAIRS)))
        print(json.dumps({name: time_pair(*pair, next(files)) for name, pair in PAIRS.items()}))
