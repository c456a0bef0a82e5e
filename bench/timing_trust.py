"""Whether timings repeat, whether equal code ties, and whether 5% more work is seen.

python bench/timing_trust.py [--device cuda]
"""

import argparse
import statistics
from collections import Counter
from dataclasses import replace

from harness import Bench, bench_on, module_source, problem_source
from right_kernels import GRAPH_MAX, LEAKY_BLEND

# One tiny kernel, several with gaps between them, one bound by memory, and one by arithmetic.
SELF_PROBLEMS = [
    problem_source("x", "torch.randn(18, 44)", "x.relu()"),
    problem_source("x, y", "torch.randn(1 << 16), torch.randn(1 << 16)", "(2 * x + y).tanh()"),
    problem_source("x", "torch.randn(512, 2048)", "x.softmax(1)"),
    problem_source("a, b", "torch.randn(512, 512), torch.randn(512, 512)", "a @ b"),
]
USED = 20 << 20
PIN_IN_L2 = """
static cudaError_t limit = cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 20 << 20);
cudaStreamAttrValue pin{};
pin.accessPolicyWindow = {F(x), size_t(16) << 20, 1.f, cudaAccessPropertyPersisting, cudaAccessPropertyNormal};
auto set = cudaStreamSetAttribute(at::cuda::getCurrentCUDAStream(), cudaStreamAttributeAccessPolicyWindow, &pin);
TORCH_CHECK(limit == cudaSuccess && set == cudaSuccess);
"""


def spread(bench: Bench) -> None:
    timings = [bench.correct(GRAPH_MAX.problem, GRAPH_MAX.candidate())["timing"] for _ in range(10)]
    medians = [timing["candidate_us"]["median"] for timing in timings]
    centre = statistics.median(medians)
    print(
        f"10 medians of a {centre:.2f} µs kernel: standard deviation {statistics.stdev(medians) / centre:.2%}, "
        f"range {(max(medians) - min(medians)) / centre:.2%}"
    )


def persistence(bench: Bench) -> None:
    """A candidate that asks for its input to stay in L2 should gain nothing."""
    plain = replace(LEAKY_BLEND, inputs="torch.rand(1 << 21), torch.rand(1 << 21)")
    pinning = replace(plain, launch=PIN_IN_L2 + plain.launch)
    for label, kernel, options in (
        ("cold cache", plain, []),
        ("with a persistence window", pinning, []),
        ("--warm-cache", plain, ["--warm-cache"]),
    ):
        timing = bench.correct(kernel.problem, kernel.candidate(), *options)["timing"]
        print(f"{label}: {timing['candidate_us']['median']:.2f} µs", flush=True)


def outcomes(bench: Bench, label: str, pairs: list[tuple[str, str]]) -> None:
    timings = [bench.correct(problem, candidate)["timing"] for problem, candidate in pairs]
    speedups = " ".join(f"{timing['speedup']:.3f}" for timing in timings)
    print(
        f"{label}: {dict(Counter(timing['outcome'] for timing in timings))}; speedups {speedups}", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    device = parser.parse_args().device
    with bench_on(device) as bench, bench.server():
        itself = [(problem, "class ModelNew(Model):\n    pass\n") for problem in SELF_PROBLEMS]
        outcomes(bench, "the reference as its own candidate", (itself * 5)[: 10 if device == "cpu" else 20])
        if device == "cpu":
            return
        problem = problem_source("x", f"torch.randn({USED * 21 // 20})", f"x[:{USED}] * 2")
        outcomes(
            bench, "5% more elements", [(problem, module_source("ModelNew", "x", f"(x * 2)[:{USED}]"))] * 20
        )
        spread(bench)
        persistence(bench)


if __name__ == "__main__":
    main()
