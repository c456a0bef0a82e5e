"""Runs clang-tidy on each of the project's own units in a build folder's compile_commands.json.

That takes minutes, so a clean result is remembered, by the content of everything that went into it.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIGURATION = ROOT / ".clang-tidy"
CLEAN_RESULTS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "winnow-tidy")


def is_ours(unit: Path, build: Path) -> bool:
    """A build folder also holds downloaded and generated code."""
    if unit.is_relative_to(build):
        return unit.parent.name == "Unity" and "_deps" not in unit.parts and unit.suffix == ".cxx"
    return unit.is_relative_to(ROOT)


def digest(data: bytes) -> bytes:
    """The same in every checkout."""
    return hashlib.sha256(data.replace(bytes(ROOT), b"")).digest()


@functools.cache
def file_digest(path: Path) -> bytes:
    return digest(path.read_bytes())


@functools.cache
def tidy_version() -> bytes:
    return subprocess.check_output(["clang-tidy", "--version"])


def files_read(command: str, build: Path) -> list[Path]:
    """By the compiler, as ninja has noted them. Empty if that is not known."""
    words = shlex.split(command)
    target = words[words.index("-o") + 1]
    listing = subprocess.run(
        ["ninja", "-t", "deps", target], cwd=build, capture_output=True, text=True
    ).stdout
    files = [build / line.strip() for line in listing.splitlines() if line.startswith(" ")]
    return files if all(file.exists() for file in files) else []


def result_marker(command: str, build: Path) -> Path | None:
    files = files_read(command, build)
    if not files:
        return None
    parts = [
        tidy_version(),
        digest(command.encode()),
        *map(file_digest, [Path(__file__), CONFIGURATION, *files]),
    ]
    return CLEAN_RESULTS / hashlib.sha256(b"".join(parts)).hexdigest()


def is_clean(unit: Path, command: str, build: Path) -> bool:
    marker = result_marker(command, build)
    if marker and marker.exists():
        return True
    options = [f"--config-file={CONFIGURATION}", "--extra-arg=-w", "--quiet", "-p", str(build)]
    done = subprocess.run(["clang-tidy", *options, str(unit)], capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout, done.stderr, flush=True)
    elif marker:
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    return done.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {unit: entry["command"] for entry in entries if is_ours(unit := Path(entry["file"]), build)}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: is_clean(unit, commands[unit], build), sorted(commands)))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
