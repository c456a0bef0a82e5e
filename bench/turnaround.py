"""Seconds from source to verdict with timing, beside the usual way of judging.

    python bench/turnaround.py --device cuda    # against bench/plain_harness.py
    python bench/turnaround.py --device cpu     # against --build stock

Each time is that of a whole command. "New" means that the build cache has never seen the source.
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import Bench, bench_on, module_source
from right_kernels import LEAKY_BLEND

PROBLEM = LEAKY_BLEND.problem
CPP = """torch::Tensor run(torch::Tensor x, torch::Tensor y) {
  auto out = torch::empty_like(x);
  const float *a = x.data_ptr<float>(), *b = y.data_ptr<float>();
  float* c = out.data_ptr<float>();
  for (int64_t i = 0, n = x.numel(); i < n; ++i) {
    float v = 2.f * a[i] + b[i];
    c[i] = v < 0.f ? 0.125f * v : v;
  }
  return out;
}"""


def new_candidate(device: str, number: int) -> str:
    unique = f"\nint unique_{number};"
    if device != "cpu":
        return LEAKY_BLEND.candidate(LEAKY_BLEND.device_code + unique)
    return module_source("ModelNew", "x, y", "extension.run(x, y)") + (
        "from torch.utils.cpp_extension import load_inline\n"
        f"extension = load_inline('blend', {CPP + unique!r}, functions=['run'], extra_cflags=['-O3'])\n"
    )


def winnow_seconds(bench: Bench) -> dict[str, float]:
    def median(numbers: list[int], pause: float = 0) -> float:
        walls = []
        for number in numbers:
            time.sleep(pause)
            walls.append(bench.correct(PROBLEM, new_candidate(bench.device, number))["wall"])
        return statistics.median(walls)

    median([0])  # Python's bytecode and the light header are compiled once on each machine.
    seconds = {"new, cold command": median([1])}
    with bench.server():
        median([0])
        seconds["new, warm, back to back"] = median([2, 3, 4])
        seconds["new, warm, 1 s apart"] = median([5, 6, 7], pause=1)
        seconds["cached, warm, back to back"] = median([2, 3, 4])
        seconds["cached, warm, 1 s apart"] = median([5, 6, 7], pause=1)
    return seconds


def baseline_seconds(bench: Bench) -> dict[str, float]:
    candidate, seconds = new_candidate(bench.device, 8), {}
    for case in ("new", "cached"):
        start = time.perf_counter()
        if bench.device == "cpu":
            bench.correct(PROBLEM, candidate, "--build", "stock")
        else:
            script = Path(__file__).with_name("plain_harness.py")
            environment = bench.environment | {"TORCH_EXTENSIONS_DIR": str(bench.folder / "extensions")}
            subprocess.run(
                [sys.executable, script, bench.write(PROBLEM), bench.write(candidate)],
                env=environment,
                check=True,
            )
        seconds[case] = time.perf_counter() - start
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    with bench_on(parser.parse_args().device) as bench:
        ours = winnow_seconds(bench)
        print("winnow is measured; now the baseline", flush=True)
        theirs = baseline_seconds(bench)
    for case, seconds in ours.items():
        baseline = theirs[case.split(",")[0]]
        print(f"{case:28} {seconds:6.2f} s   baseline {baseline:6.1f} s   {baseline / seconds:5.1f} times")


if __name__ == "__main__":
    main()
