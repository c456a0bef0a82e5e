"""A small problem and kernels for it, which need no compiler unless they say so."""

import json
from pathlib import Path

from corpus import slowed

EXAMPLES = Path(__file__).parents[2] / "examples"

PROBLEM = slowed("""
import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return x * 2

def get_inputs():
    return [torch.randn(popcorn_pri.jitter_int(64), 8)]

def get_init_inputs():
    return []
""")

RIGHT = """import torch

FACTOR = 2
REPEATS = 1

class ModelNew(torch.nn.Module):
    def forward(self, x):
        for _ in range(REPEATS):
            y = x * FACTOR
        return y
"""
WRONG = RIGHT.replace("FACTOR = 2", "FACTOR = 3")

QUICK = ["--device", "cpu", "--no-require-kernel", "--trials", 1, "--draws", "own"]


def write_problem(folder):
    path = folder / "level1" / "popcorn" / "7_Twice.py"
    path.parent.mkdir(parents=True)
    path.write_text(PROBLEM)
    return path


def stored_runs(cli):
    """Whole runs, turns included."""
    return [json.loads(line) for line in cli("runs", "--export", "jsonl").out.splitlines()]
