"""Writing and comparing many pieces of memory at once, as a burst does."""

import random

import torch
from winnow.worker import native
from winnow.worker.memory import array_of
from winnow.worker.native import Span
from winnow.worker.reference.expected import Target


def test_spans_of_any_number_size_and_alignment_are_written_and_counted(device):
    native.operate("open_device", device)
    chance = random.Random(0)
    sizes = [chance.choice([0, 1, 15, 16, 2048, 4099, 70_000]) for _ in range(700)] + [9_000_001]
    source = torch.randint(1, 100, (sum(sizes) + 16 * len(sizes),), dtype=torch.uint8)
    wanted, pieces, start = torch.zeros_like(source), [], 0
    for size in sizes:
        start += -start % 16 if chance.random() < 0.7 else 3
        byte = chance.choice([0, 123, 255])
        wanted[start : start + size] = byte or source[start : start + size]
        pieces.append((start, size, byte))
        start += size
    source, memory = source.to(device), torch.zeros_like(source, device=device)
    spans = [
        Span(memory.data_ptr() + start, size, 0 if byte else source.data_ptr() + start, byte)
        for start, size, byte in pieces
    ]
    native.write(spans)
    assert torch.equal(memory.cpu(), wanted)

    spoiled = torch.rand(len(wanted)) < 0.01
    memory[spoiled.to(device)] = 200
    assert native.count_differences(spans) == [int(spoiled[at : at + size].sum()) for at, size, _ in pieces]


def test_each_of_many_comparisons_gets_its_own_tally(device):
    native.operate("open_device", device)
    held, requests = [], []
    for wrong in range(21):
        dtype = [torch.float32, torch.float16, torch.bfloat16][wrong % 3]
        exact = torch.randn(50 + 9000 * wrong**2, dtype=torch.float64, device=device)
        reference = exact.to(dtype)
        got = reference.clone()
        got[len(got) - 2 * wrong :: 2] += 5
        held.append(target := Target("", "output", reference, exact if wrong % 2 else reference))
        held.append(got)
        allowance = {"relative": 0.02, "rms": 1, "floor": 0, "cap": 1e30}
        requests.append({"got": array_of(got), "expected": target.to_native(), "allowance": allowance})
    assert [one["tally"]["wrong"] for one in native.operate("compare", requests)] == [*range(21)]
