"""Runs clang-tidy on each of the project's own units in a build folder's compile_commands.json."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def is_ours(unit: Path, build: Path) -> bool:
    """A build folder also holds downloaded and generated code."""
    if unit.is_relative_to(build):
        return unit.parent.name == "Unity" and "_deps" not in unit.parts and unit.suffix == ".cxx"
    return unit.is_relative_to(ROOT)


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    commands = json.loads((build / "compile_commands.json").read_text())
    units = sorted({unit for command in commands if is_ours(unit := Path(command["file"]), build)})

    def passes(unit: Path) -> bool:
        options = [f"--config-file={ROOT / '.clang-tidy'}", "--extra-arg=-w", "--quiet", "-p", str(build)]
        done = subprocess.run(["clang-tidy", *options, str(unit)], capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout, done.stderr, flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, units))
    print(f"clang-tidy: {sum(results)} of {len(units)} units are clean")
    return 0 if units and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
