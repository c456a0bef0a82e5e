"""Weights that a problem fetches from Hugging Face or through torch.hub.

The reference worker downloads them into the user's own caches. A sandboxed worker may read those of this problem,
and neither the other models nor the token that lies beside them.
"""

import os
import sys
from pathlib import Path
from typing import Any

import torch

_REPOSITORY = "models--"


def may_download() -> bool:
    return any(name in sys.modules for name in ("huggingface_hub", "torchvision"))


class OpenedFiles:
    """Python's own. Native code opens a model's weights, but its configuration is always read from Python."""

    def __init__(self) -> None:
        self._paths: set[str] | None = set()
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self._paths is not None and isinstance(arguments[0], str | os.PathLike):
            self._paths.add(os.fsdecode(arguments[0]))

    def downloads(self) -> list[str]:
        """Ends the watch."""
        opened, self._paths = self._paths or set(), None
        checkpoints = Path(torch.hub.get_dir(), "checkpoints").absolute()
        found: set[Path] = set()
        for path in (Path(name).absolute() for name in opened):
            if path.parent == checkpoints and path.is_file():
                found.add(path)
            found.update(
                folder
                for folder in path.parents
                if folder.name.startswith(_REPOSITORY) and (folder / "snapshots").is_dir()
            )
        return sorted(map(str, found))


def use_offline(readable: list[str]) -> None:
    """Points the libraries at the caches in which the readable downloads lie. Before either is imported."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    for path in map(Path, readable):
        if path.name.startswith(_REPOSITORY):
            os.environ["HF_HUB_CACHE"] = str(path.parent)
        elif path.parent.name == "checkpoints":
            torch.hub.set_dir(path.parent.parent)
