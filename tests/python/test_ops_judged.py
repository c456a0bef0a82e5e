"""The judge's verdict on winnow.ops."""

from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
FORWARDS = {
    "csr_max_aggregation": "csr_max(*inputs)",
    "masked_row_broadcast": "masked_row_broadcast(*inputs, self.mask)",
}
CANDIDATE = """
import torch
import winnow.ops

class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mask", torch.arange(44) * 7 % 11 < 7, persistent=False)

    def forward(self, *inputs):
        return winnow.ops.{}
"""


@pytest.mark.parametrize("name", FORWARDS)
def test_the_examples_are_solved_strictly(judged, device, name):
    problem = (EXAMPLES / f"{name}.py").read_text()
    done = judged(problem, CANDIDATE.format(FORWARDS[name]), "--strict", device=device)
    assert done.json["verdict"] == "correct", done.out
