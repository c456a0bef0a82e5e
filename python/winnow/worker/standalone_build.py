"""Runs the builder without a judge, for tests and benchmarks."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from winnow.worker.extensions import describe_torch

PACKAGE = Path(__file__).parent.parent


def build(
    request: object, inbox: Path, mode: str = "auto", architecture: int = 0, candidate: str = ""
) -> dict[str, Any]:
    """The extension, which has a "library", or else the failure, which has a "message"."""
    job = {
        "python": sys.executable,
        "package": str(PACKAGE),
        "torch": describe_torch(),
        "request": request,
        "architecture": architecture,
        "mode": mode,
        "candidate": candidate,
        "inbox": str(inbox),
    }
    done = subprocess.run(
        [PACKAGE / "bin" / "winnow-build"],
        input=json.dumps(job),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    answer: dict[str, Any] = json.loads(done.stdout)
    return answer
