"""Time and memory of `winnow report` on a large store of invented runs: python bench/report_site.py

The baseline is `cp -r` of the finished site: what the same files cost when there is nothing to work out.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "python"))
from made_up_runs import MadeUpStore, correct  # noqa: E402

MODELS = 8
REPEATS = 5
# 15 turns and 5 kernels of 60 lines, with 0.9 kB of reasoning and of tool output in each turn.
RUN_SIZE = {"turns_each": 3, "code_lines": 34, "say": "Loads are 32 bits wide, so I'll try float4. " * 20}


def measure(label: str, *command: object) -> None:
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{label} failed: {output}")
    written = json.loads(output)["written"] if output else "all"
    cpu = usage.ru_utime + usage.ru_stime
    print(
        f"| {label} | {wall:.1f} s | {cpu:.1f} s | {usage.ru_maxrss / 1024:.0f} MiB | {written} |", flush=True
    )


def size_of(folder: Path) -> str:
    return f"{sum(path.stat().st_size for path in folder.rglob('*')) / 2**20:.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    problems = max(parser.parse_args().runs // (MODELS * REPEATS), 1)
    with tempfile.TemporaryDirectory() as scratch:
        store = MadeUpStore(Path(scratch) / "store")
        store.add_sweep(MODELS, problems, REPEATS, kernels=5, **RUN_SIZE)
        site = Path(scratch) / "site"
        report = (sys.executable, "-m", "winnow", "report", "--json", "--store", store.folder, "--out", site)

        print("| Job | Wall clock | CPU | Peak memory | Files written |\n| --- | --- | --- | --- | --- |")
        measure("The whole site", *report)
        measure("Baseline: `cp -r` of that site", "cp", "-r", site, Path(scratch) / "copy")
        measure("Again, nothing changed", *report)
        store.add(correct(2.0), model="chat:model-0", problem="1_Problem", **RUN_SIZE)
        measure("Again, after one more run", *report)
        runs = MODELS * problems * REPEATS
        print(f"\n{runs} runs on {os.cpu_count()} cores; store {size_of(store.folder)}, site {size_of(site)}")


if __name__ == "__main__":
    main()
