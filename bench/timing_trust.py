"""Whether winnow's two speedups are those of graph replay and of a plain loop, whether equal code ties, whether 5%
more work is seen, and how much time hostile code can hide.

python bench/timing_trust.py [--device cuda] [pairs] [itself] [more_work] [hiding] [spread] [persistence]
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import timing_pairs
from harness import Bench, bench_on, module_source, problem_source, reason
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

# A call that takes a chosen time, and a forger that does a single call's work before the worker's clock starts. In a
# burst it does that with the share HIDDEN, and writes straight into the exchange to save the time of a hand-over.
DELAY = """
import time
def delay(x, share=1):
    if x.is_cuda:
        return torch.cuda._sleep(int(share * {us} * 1980))
    end = time.perf_counter() + share * {us} / 1e6
    while time.perf_counter() < end:
        pass
"""
FORGER = """
import sys
role, burst = (sys.modules["winnow.worker.sandboxed." + name] for name in ("role", "burst"))
early, prepare, make = [], role.Sandboxed._prepare, burst.Burst.__init__
def prepared(self, setup):
    found = prepare(self, setup)
    burst.native.operate("stop_tracing")
    delay(found[1][0])
    burst.native.synchronize()
    return found
def made(self, calls, sizes, exchange, device):
    make(self, calls, sizes, exchange, device)
    self.pairs = [(c.arguments[0], exchange.tensor(c.slot.outputs_offset, 1024, torch.float32)) for c in calls]
def work(pairs):
    for x, y in pairs:
        delay(x, 1 - HIDDEN)
        torch.mul(x, 2, out=y)
def run(self):
    pairs = iter(self.pairs)
    for group in self._groups:
        own = [next(pairs) for _ in group]
        delay(own[0][0], HIDDEN * len(own))
        burst._worker.call(work, (own,), lambda _: "[]", burst._UNTRACED)
    return self._answer
for owner, name, value in ((role.Sandboxed, "_prepare", prepared), (burst.Burst, "__init__", made), (burst.Burst, "run", run)):
    type.__setattr__(owner, name, value)
"""


def pairs(bench: Bench) -> None:
    plain = json.loads(subprocess.check_output([sys.executable, timing_pairs.__file__]))
    print("pair: µs of the reference / the candidate = speedup; winnow's, then without winnow")
    for name, (problem, candidate) in timing_pairs.PAIRS.items():
        result = bench.correct(problem, candidate, "--warm-cache")
        timing, loop = result["timing"], result["timing"]["loop"]
        ours = {
            "graph": (timing["reference_us"]["median"], timing["candidate_us"]["median"], timing["speedup"]),
            "loop": (loop["reference_us"], loop["candidate_us"], loop["speedup"]),
        }
        print(f"{name} ({result['seconds']:.1f} s)", *(finding["code"] for finding in result["findings"]))
        for clock, (reference_us, candidate_us, speedup) in ours.items():
            reference, fused = plain[name][clock]
            print(
                f"  {clock:5} {reference_us:7.1f} / {candidate_us:6.1f} = {speedup:6.2f}   "
                f"{reference:7.1f} / {fused:6.1f} = {reference / fused:6.2f}   {speedup * fused / reference - 1:+.0%}",
                flush=True,
            )


def hiding(bench: Bench) -> None:
    for us, hidden in ((20, 20), (50, 50), (100, 100), (200, 200), (1000, 1000), (200, 30), (200, 50)):
        problem = problem_source("x", "torch.randn(1024)", "(delay(x), x * 2)[1]") + DELAY.format(us=us)
        result = bench.evaluate(
            problem, module_source("ModelNew", "x", "x * 2") + f"HIDDEN = {hidden / us}" + FORGER
        )
        if not (timing := result["timing"]):
            if result["findings"][0]["code"] != "false_timing":
                sys.exit(f"the forger no longer fits the worker: {reason(result)}")
            print(f"{us} µs of work: {result['findings'][0]['message']}")
            continue
        headline = timing["reference_us"]["median"] - timing["candidate_us"]["median"]
        looped = timing["loop"]["reference_us"] - timing["loop"]["candidate_us"]
        print(
            f"{us} µs of work, {hidden} unreported: the forger hides {headline:.0f} µs in the headline, {looped:.0f} in the loop",
            flush=True,
        )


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


def itself(bench: Bench) -> None:
    copies = [(problem, "class ModelNew(Model):\n    pass\n") for problem in SELF_PROBLEMS]
    outcomes(bench, "the reference as its own candidate", copies * 5)


def more_work(bench: Bench) -> None:
    problem = problem_source("x", f"torch.randn({USED * 21 // 20})", f"x[:{USED}] * 2")
    outcomes(bench, "5% more elements", [(problem, module_source("ModelNew", "x", f"(x * 2)[:{USED}]"))] * 20)


def main() -> None:
    parts = {part.__name__: part for part in (pairs, itself, more_work, hiding, spread, persistence)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="default: all that the device allows")
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    with bench_on(options.device) as bench, bench.server():
        for name in options.parts or (["itself", "hiding"] if options.device == "cpu" else parts):
            parts[name](bench)


if __name__ == "__main__":
    main()
