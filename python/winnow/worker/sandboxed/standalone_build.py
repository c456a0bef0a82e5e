"""Runs the builder without a judge, for tests and benchmarks."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from winnow.worker.sandboxed.extensions import describe_torch

PACKAGE = Path(__file__).parents[2]


def start(
    request: object, inbox: Path, mode: str = "auto", architecture: int = 0, candidate: str = ""
) -> subprocess.Popen[bytes]:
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
    with tempfile.TemporaryFile("w+") as file:
        json.dump(job, file)
        file.seek(0)
        return subprocess.Popen([PACKAGE / "bin" / "winnow-build"], stdin=file, stdout=subprocess.PIPE)


def finish(process: subprocess.Popen[bytes]) -> dict[str, Any]:
    """The extension, which has a "library", or else the failure, which has a "message"."""
    output, _ = process.communicate()
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    answer: dict[str, Any] = json.loads(output)
    return answer


def build(
    request: object, inbox: Path, mode: str = "auto", architecture: int = 0, candidate: str = ""
) -> dict[str, Any]:
    return finish(start(request, inbox, mode, architecture, candidate))
