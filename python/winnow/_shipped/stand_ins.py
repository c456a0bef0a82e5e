"""Tensors that the package either carries in tensors.zip, or draws anew with the same mean and spread."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

ARCHIVE = "tensors.zip"


def make(entry: Mapping[str, Any], folder: Path) -> Tensor:
    """Contiguous, and on the CPU."""
    dtype, shape = getattr(torch, entry["dtype"]), entry["shape"]
    if "file" not in entry:
        drawn = torch.empty(shape, device="cpu").normal_(entry["mean"], entry["std"])
        return drawn.clamp_(entry["min"], entry["max"]).to(dtype)
    with zipfile.ZipFile(folder / ARCHIVE) as archive:
        data = bytearray(archive.read(entry["file"]))
    flat = (
        torch.frombuffer(data, dtype=torch.uint8) if data else torch.empty(0, dtype=torch.uint8, device="cpu")
    )
    return flat.view(dtype).reshape(shape).clone()
