"""The graphs of the operator benchmark."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor


@dataclass
class Graph:
    name: str
    row_ptr: Tensor
    col_idx: Tensor
    features: Tensor

    @property
    def rows(self) -> int:
        return len(self.row_ptr) - 1

    def first_rows(self, rows: int) -> "Graph":
        return Graph(self.name, self.row_ptr[: rows + 1], self.col_idx[: self.row_ptr[rows]], self.features)

    def __str__(self) -> str:
        return (
            f"{self.name}: {self.rows:,} rows, {len(self.col_idx):,} edges, "
            f"at most {int(self.row_ptr.diff().max()):,} in a row, F = {self.features.shape[1]}"
        )


# Rows, edges, the largest degree (None: no power law) and the width of the features.
GENERATED = {
    "640": (640, 10_240, None, 80),
    "169k": (169_000, 2_300_000, 13_000, 128),
    "233k": (233_000, 115_000_000, 21_000, 128),
    "2.45M": (2_450_000, 124_000_000, 17_000, 100),
}


def power_law_degrees(rows: int, edges: int, largest: int) -> np.ndarray:
    """Proportional to (rank + shift)^-0.8, with the shift that gives the largest degree."""
    shift = 1.0
    for _ in range(8):
        total = ((rows + shift) ** 0.2 - shift**0.2) / 0.2 + shift**-0.8 / 2
        shift = (largest / edges * total) ** -1.25
    weights = (np.arange(rows) + shift) ** -0.8
    return np.diff(np.rint(np.cumsum(weights) / weights.sum() * edges).astype(np.int64), prepend=0)


def assemble(name: str, degrees: np.ndarray, col_idx: Tensor, width: int) -> Graph:
    row_ptr = torch.from_numpy(np.concatenate([[0], degrees.cumsum()])).to(col_idx)
    return Graph(name, row_ptr, col_idx, torch.randn(len(degrees), width, device=col_idx.device))


def generate(name: str, device: str) -> Graph:
    """Rows are shuffled and sources are uniform, so a cache finds no locality."""
    rows, edges, largest, width = GENERATED[name]
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    if largest is None:
        degrees = np.bincount(rng.integers(rows, size=edges), minlength=rows)
    else:
        degrees = rng.permutation(power_law_degrees(rows, edges, largest))
    col_idx = torch.randint(rows, (edges,), dtype=torch.int32, device=device)
    return assemble(f"generated {name}", degrees, col_idx, width)


def read(path: Path, width: int, device: str) -> Graph:
    """Lines of "source target", which may be gzipped. A row is a target."""
    sources, targets = np.loadtxt(path, dtype=np.int32, ndmin=2).T
    degrees = np.bincount(targets, minlength=sources.max() + 1)
    col_idx = torch.from_numpy(sources[targets.argsort(kind="stable")]).to(device)
    return assemble(path.name.split(".")[0], degrees, col_idx, width)
