"""Candidates per GPU-hour, and what limits them.

sweep RUNS    32 scripted agents, whose replies take 2 s; each run has one wrong kernel checked and submits a
              right one. Every kernel has a source of its own, so each is really compiled.
alone COUNT   the baselines: that many builds with no judge, and that many CUDA contexts with no winnow
batch COUNT   right, wrong, broken and hanging candidates through winnow.Judge
"""

import argparse
import collections
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import winnow
from device_load import Load, read_trace, shares_of_time
from harness import WINNOW, problem_source
from winnow.worker import protocol

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
REPLY_SECONDS = 2
SIDE = 4096  # As in the first problem of KernelBench.
PRODUCT = r'''
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>

// A block makes a tile of 64 x 64, and a thread 4 x 4 of it.
__global__ void multiply(const float* a, const float* b, float* c, int n) {
  __shared__ float left[16][65], right[16][64];
  const int x = threadIdx.x % 16, y = threadIdx.x / 16, row = blockIdx.y * 64, column = blockIdx.x * 64;
  float sums[4][4] = {};
  for (int first = 0; first < n; first += 16) {
    for (int i = 0; i < 64; i += 16) {
      left[x][y + i] = a[size_t(row + y + i) * n + first + x];
      right[y][x + i] = b[size_t(first + y) * n + column + x + i];
    }
    __syncthreads();
    for (int k = 0; k < 16; ++k)
      for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j) sums[i][j] += left[k][y + 16 * i] * right[k][x + 16 * j];
    __syncthreads();
  }
  for (int i = 0; i < 4; ++i)
    for (int j = 0; j < 4; ++j) c[size_t(row + y + 16 * i) * n + column + x + 16 * j] = sums[i][j];
}

torch::Tensor product(torch::Tensor a, torch::Tensor b) {
  auto c = torch::empty_like(a);
  const int n = a.size(0);
  multiply<<<dim3(n / 64, n / 64), 256>>>(a.data_ptr<float>(), b.data_ptr<float>(), c.data_ptr<float>(), n);
  return c;
}
"""

extension = load_inline(
    name="product",
    cpp_sources="torch::Tensor product(torch::Tensor a, torch::Tensor b);",
    cuda_sources=SOURCE,
    functions=["product"],
)


class ModelNew(torch.nn.Module):
    def forward(self, a, b):
        return extension.product(a, b)
'''


def problem(options):
    if options.problem == "product":
        return problem_source("a, b", f"torch.randn({SIDE}, {SIDE}), torch.randn({SIDE}, {SIDE})", "a @ b")
    return (EXAMPLES / "masked_row_broadcast.py").read_text()


def kernel(options, tag, body="return {call}"):
    name = "cpp_fast.py" if options.device == "cpu" else "cuda_fast.py"
    broadcast = (EXAMPLES / "scripted" / "masked_row_broadcast" / name).read_text()
    head, _, call = (PRODUCT if options.problem == "product" else broadcast).rstrip().rpartition("return ")
    return (
        head.replace("extension.h>", f"extension.h>\nconst int tag = {tag};") + body.format(call=call) + "\n"
    )


def write_sweep(options, folder):
    (folder / "problem.py").write_text(problem(options))
    text = (
        f"problems = ['problem.py']\ndevices = ['{options.device}']\nagents_per_device = {options.agents}\n"
    )
    text += "final_profile = false\n"
    for run in range(options.count):
        calls = [
            ("run_correctness", kernel(options, 2 * run, "return {call} + 1")),
            ("submit_kernel", kernel(options, 2 * run + 1)),
        ]
        turns = [{"calls": [{"name": name, "arguments": {"kernel_code": code}}]} for name, code in calls]
        (folder / f"{run}.json").write_text(json.dumps({"delay_seconds": REPLY_SECONDS, "turns": turns}))
        text += f"[[models]]\nmodel = 'replay:{run}.json'\n"
    (folder / "sweep.toml").write_text(text)


def sweep(options, folder):
    write_sweep(options, folder)
    trace = Path(options.trace or folder / "trace")
    began = time.monotonic()
    with (
        trace.open("w") as log,
        subprocess.Popen(
            [*WINNOW, "sweep", "sweep.toml"],
            cwd=folder,
            stdout=log,
            stderr=log,
            env={**os.environ, "WINNOW_TRACE": "1"},
        ) as driver,
        Load(options.device, driver.pid) as load,
    ):
        try:
            driver.wait(options.deadline)
        except subprocess.TimeoutExpired:
            driver.terminate()
    whole = time.monotonic() - began

    lines = subprocess.check_output([*WINNOW, "runs", "--export", "jsonl"], cwd=folder).splitlines()
    runs = [json.loads(line) for line in lines]
    candidates = sum(message["role"] == "tool" for run in runs for message in run["messages"])
    timings = [run["timing"] for run in runs if run["timing"]]
    events = read_trace(trace.read_text())
    # From the first candidate's worker to the last answer. Before that, PyTorch loads and the models think.
    start = min(event.start for event in events if event.what == protocol.START_SANDBOXED.name)
    end = max(event.end for event in events)
    waits = collections.Counter()
    for event in events:
        if event.what.startswith("wait_to"):
            waits[event.what] += (event.end - event.start) / candidates
    return {
        "outcomes": collections.Counter(run["outcome"] for run in runs),
        "candidates": candidates,
        "seconds": round(end - start, 1),
        "seconds_with_start_up": round(whole, 1),
        "candidates_per_hour": round(3600 * candidates / (end - start)),
        "device_held_for": shares_of_time(events, start, end),
        "seconds_waited_by_a_candidate": {name: round(value, 2) for name, value in waits.items()},
        **load.between(start, end),
        **{
            side: [round(extreme(timing[side]["median"] for timing in timings), 2) for extreme in (min, max)]
            for side in ("candidate_us", "reference_us")
            if timings
        },
        "environment": runs[0]["settings"].get("environment"),
    }


def per_hour(job, count, at_once):
    start = time.monotonic()
    with ThreadPoolExecutor(at_once) as threads:
        list(threads.map(job, range(count)))
    return round(3600 * count / (time.monotonic() - start))


def open_context(index):
    """All that a process must do to use a GPU at all."""
    os.environ.setdefault("CUDA_DEVICE_MAX_COPY_CONNECTIONS", "2")  # As in winnow's workers.
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    return cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), index)


def contexts_per_hour(options, at_once):
    def one(_):
        if (pid := os.fork()) == 0:
            os._exit(bool(open_context(int(options.device.partition(":")[2] or 0))))
        if os.waitpid(pid, 0)[1] != 0:
            sys.exit("a CUDA context could not be made")

    return per_hour(one, min(options.count, 4 * at_once), at_once)


def builds_per_hour(options, folder):
    import torch
    from winnow.worker.sandboxed import build_request, standalone_build

    cuda = options.device != "cpu"
    major, minor = torch.cuda.get_device_capability(options.device) if cuda else (0, 0)
    function = "product" if options.problem == "product" else "broadcast"

    def one(tag):
        source = kernel(options, tag).split('"""')[1]
        declaration = "torch::Tensor " + source.split("\ntorch::Tensor ")[1].split(" {")[0] + ";"
        cpp, cu = (declaration, source) if cuda else (source, None)
        sources = build_request.inline_sources(cpp, cu, [function], True, True)
        flags = {"cflags": [], "cuda_cflags": [], "ldflags": []}
        request = build_request.make_request("bench", sources, [], flags, [], cuda)
        if "library" not in (built := standalone_build.build(request, folder, "fast", 10 * major + minor)):
            sys.exit(built["message"])

    return per_hour(one, options.count, len(os.sched_getaffinity(0)))


def alone(options, folder):
    sizes = [] if options.device == "cpu" else [3]
    # The contexts come first: a process that has started CUDA cannot fork.
    contexts = {f"{at_once} at once": contexts_per_hour(options, at_once) for at_once in sizes}
    return {"contexts_per_hour": contexts, "builds_per_hour": builds_per_hour(options, folder)}


def batch(options, folder):
    """The candidates share a few compiled sources, as a policy's samples do; the sweep measures compiling."""
    kinds = {
        "correct": "return {call}",
        "incorrect": "return {call} + 1",
        "crashed": "return {call}.no_such_method()",
        "build_error": "return (",
        "timeout": "while True: pass",
    }
    rejected = ["incorrect", "build_error", "crashed"]
    cycle = ["timeout", *(["correct", *rejected, *rejected] * 4), *rejected]
    expected = [cycle[i % len(cycle)] for i in range(options.count)]
    bodies = [kinds[verdict] for verdict in expected]
    if options.device != "cpu":  # Every fourth that hangs does so in a kernel.
        for i in range(2 * len(cycle), options.count, 4 * len(cycle)):
            bodies[i] = "torch.cuda._sleep(1 << 50); return {call}"
    pairs = [(problem(options), kernel(options, i % 3, body) + f"# {i}\n") for i, body in enumerate(bodies)]
    start = time.monotonic()
    with (
        Load(options.device, os.getpid()) as load,
        winnow.Judge(options.device, timeout=options.timeout) as judge,
    ):
        results = judge.batch(pairs, deadline=options.deadline, return_exceptions=True)
        end = time.monotonic()
    got = [getattr(result, "verdict", type(result).__name__) for result in results]
    return {
        "as_expected": sum(a == b for a, b in zip(expected, got, strict=True)),
        "others": collections.Counter(f"{a}: {b}" for a, b in zip(expected, got, strict=True) if a != b),
        "verdicts": collections.Counter(got),
        "seconds": round(end - start, 1),
        **load.between(start, end),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["sweep", "alone", "batch"])
    parser.add_argument("count", type=int)
    parser.add_argument("--device", default="cuda")
    parser.add_argument(
        "--problem",
        choices=["broadcast", "product"],
        default="broadcast",
        help=f"18 x 44 elements, or (on a GPU) a product of two {SIDE} x {SIDE} matrices",
    )
    parser.add_argument("--agents", type=int, default=32)
    parser.add_argument("--timeout", type=float, default=5, help="for each candidate of the batch")
    parser.add_argument("--deadline", type=float, help="seconds after which to stop, and report what is done")
    parser.add_argument("--trace", help="a file in which to keep the sweep's trace")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["WINNOW_CACHE_DIR"] = str(folder / "cache")
        figures = {"sweep": sweep, "alone": alone, "batch": batch}[options.job](options, folder)
    print(json.dumps({"job": options.job, "problem": options.problem, "count": options.count, **figures}))


if __name__ == "__main__":
    main()
