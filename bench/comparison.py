"""The comparison's speed, beside a copy of as many bytes and beside torch.allclose.

python bench/comparison.py [--device cuda]
"""

import argparse
import timeit
from collections.abc import Callable

import torch
from winnow.worker import native
from winnow.worker.memory import array_of
from winnow.worker.reference.expected import Target


def seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(lambda: (work(), native.synchronize()), number=1, repeat=6))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    device = parser.parse_args().device
    native.operate("open_device", device)
    count = 1 << (25 if device == "cpu" else 29)
    exact = torch.randn(count, dtype=torch.float64, device=device)
    reference = exact.float()
    got = reference.clone()
    allowance = {"relative": 1e-4, "rms": 1, "floor": 0, "cap": 1e30}
    request = {
        "got": array_of(got),
        "expected": Target("", "output", reference, exact).to_native(),
        "allowance": allowance,
    }
    assert native.operate("compare", [request])[0]["tally"]["wrong"] == 0

    moved = got.nbytes + exact.nbytes
    source, destination = torch.ones(2, moved // 8, device=device)
    for name, work in (
        ("winnow's comparison", lambda: native.operate("compare", [request])),
        ("a copy", lambda: destination.copy_(source)),
    ):
        taken = seconds(work)
        print(f"{name:20} {taken * 1e3:7.2f} ms  {moved / taken / 1e9:6.0f} GB/s")
    print(f"{'torch.allclose':20} {seconds(lambda: torch.allclose(got, reference)) * 1e3:7.2f} ms")


if __name__ == "__main__":
    main()
