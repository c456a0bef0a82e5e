"""What the judge's benchmarks share: running `winnow eval`, cold or through a server of their own."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WINNOW = [sys.executable, "-m", "winnow"]


def command(*words: object, environment: dict[str, str] | None = None, quiet: bool = False) -> Any:
    """The JSON of a winnow command, whatever its exit status. `quiet` hides its progress."""
    done = subprocess.run(
        [*WINNOW, *map(str, words), "--json"],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL if quiet else None,
    )
    return json.loads(done.stdout)


def read_lines(*files: Path) -> list[Any]:
    return [json.loads(line) for file in files for line in file.read_text().splitlines() if line.strip()]


def earlier_results(file: Path) -> list[Any]:
    """Of a benchmark that appends each result as a line, and goes on where it stopped."""
    return read_lines(file) if file.exists() else []


def module_source(name: str, arguments: str, forward: str, init: str = "pass") -> str:
    return (
        f"import torch\nimport torch.nn.functional as F\nclass {name}(torch.nn.Module):\n"
        f"    def __init__(self):\n        super().__init__()\n        {init}\n"
        f"    def forward(self, {arguments}):\n        return {forward}\n"
    )


def closeness(result: dict[str, Any]) -> str:
    """Every figure that the result has on how near the outputs were."""
    figures = result.get("errors") or {}
    return "  ".join(
        f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in figures.items()
    )


def reason(result: dict[str, Any]) -> str:
    """Of a result that is not correct."""
    return "{code}: {message}".format(**result["findings"][0])


def problem_source(arguments: str, inputs: str, forward: str, init: str = "pass") -> str:
    functions = f"def get_inputs():\n    return [{inputs}]\ndef get_init_inputs():\n    return []\n"
    return module_source("Model", arguments, forward, init) + functions


@dataclass
class Bench:
    """A folder with an empty build cache of its own."""

    folder: Path
    device: str

    def __post_init__(self) -> None:
        self.environment = {**os.environ, "WINNOW_CACHE_DIR": str(self.folder / "cache")}
        self._paths: dict[str, Path] = {}
        self._numbers = itertools.count()

    def write(self, source: str) -> Path:
        path = self.folder / f"{next(self._numbers)}.py"
        path.write_text(source)
        return self._paths.setdefault(source, path)

    def evaluate(self, problem: str, candidate: str, *options: object) -> dict[str, Any]:
        """The result, with the whole command's time as "wall"."""
        words = [
            "eval",
            self.write(problem),
            self.write(candidate),
            "--no-record",
            "--device",
            self.device,
            *options,
        ]
        start = time.perf_counter()
        result: dict[str, Any] = command(*words, environment=self.environment)
        return result | {"wall": time.perf_counter() - start}

    def check(self, problem: str, candidate: str, *options: object) -> dict[str, Any]:
        """Like `evaluate`, with no timing."""
        result = self.evaluate(problem, candidate, "--no-timing", *options)
        if "error" in result:
            sys.exit(result["error"]["message"])
        return result

    def correct(self, problem: str, candidate: str, *options: object) -> dict[str, Any]:
        result = self.evaluate(problem, candidate, *options)
        if result.get("verdict") != "correct":
            sys.exit(f"a right candidate was not accepted: {result}")
        return result

    @contextlib.contextmanager
    def server(self) -> Iterator[int]:
        """Gives its process id."""
        with subprocess.Popen([*WINNOW, "serve"], env=self.environment, stdout=subprocess.PIPE) as process:
            assert process.stdout is not None and process.stdout.readline()
            try:
                yield process.pid
            finally:
                process.terminate()

    @contextlib.contextmanager
    def http_server(self, token: str, *options: object) -> Iterator[dict[str, Any]]:
        """On loopback. Gives its "url" and "pid"."""
        words = ["serve", "--http", "0", "--json", "--device", self.device, "--store", self.folder / "store"]
        line = [*WINNOW, *map(str, [*words, *options])]
        variables = {**self.environment, "WINNOW_TOKEN": token}
        with subprocess.Popen(line, env=variables, stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            try:
                yield json.loads(process.stdout.readline())
            finally:
                process.terminate()


@contextlib.contextmanager
def bench_on(device: str) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        yield Bench(Path(folder), device)
