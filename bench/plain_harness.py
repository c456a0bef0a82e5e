"""The baseline of turnaround.py: judges a candidate in the usual way, without winnow.

    python bench/plain_harness.py PROBLEM.py CANDIDATE.py

A new interpreter, stock load_inline, 5 trials against a fixed tolerance, and 100 calls of each side timed with
events and a cold cache.
"""

import runpy
import statistics
import sys

import torch


def milliseconds(model: torch.nn.Module, inputs: list[torch.Tensor]) -> float:
    sweep, times = torch.empty(256 << 20, dtype=torch.uint8, device="cuda"), []
    for _ in range(3 + 100):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        sweep.zero_()
        torch.cuda.synchronize()
        start.record()
        model(*inputs)
        end.record()
        torch.cuda.synchronize()
        times.append(start.elapsed_time(end))
    return statistics.mean(times[3:])


@torch.no_grad()
def main() -> None:
    problem, candidate = (runpy.run_path(path) for path in sys.argv[1:3])
    reference, model = problem["Model"]().cuda(), candidate["ModelNew"]().cuda()
    for _ in range(5):
        inputs = [tensor.cuda() for tensor in problem["get_inputs"]()]
        if not torch.allclose(model(*inputs), reference(*inputs), 1e-4, 1e-4):
            sys.exit("wrong")
    print(f"{milliseconds(model, inputs):.4f} ms against {milliseconds(reference, inputs):.4f} ms")


if __name__ == "__main__":
    main()
