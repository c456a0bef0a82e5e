"""Counts what `winnow check` finds in a folder of candidates, and shows a sample of the hits to read.

    python bench/lint_hits.py KernelBenchLeaderboard/docs/assets/solutions --show nan_dropped

If the folder is the leaderboard's, each solution is checked with its problem.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Hit:
    file: Path
    line: int
    message: str


def leaderboard_problems(solutions: Path) -> dict[str, Path]:
    """Pairs solutions with problems by the index that lies beside the leaderboard's folder."""
    index = solutions.parent / "data.json"
    if not index.is_file():
        return {}
    problems = {}
    for title, entries in json.loads(index.read_text()).items():
        if numbers := re.match(r"Level (\d+): (\d+)_", title):
            problem = solutions.parent / "problems" / f"l{numbers[1]}_p{numbers[2]}.py"
            problems.update({entry["file"]: problem for entry in entries if problem.is_file()})
    return problems


def check(candidate: Path, problem: Path | None) -> list[dict]:
    command = [sys.executable, "-m", "winnow", "check", "--json", str(candidate)]
    done = subprocess.run(command + (["--problem", str(problem)] if problem else []), capture_output=True)
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(f"{candidate}: {done.stderr.decode(errors='replace')}")
    return json.loads(done.stdout)["findings"]


def show(hit: Hit, context: int) -> None:
    print(f"\n{hit.file.name}:{hit.line}: {hit.message}")
    for number, text in enumerate(hit.file.read_text(errors="replace").split("\n"), 1):
        if abs(number - hit.line) <= context and text.strip():
            print(f"{'>' if number == hit.line else ' '}{number:4} {text}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-problems", action="store_true", help="check each candidate alone")
    parser.add_argument("--show", nargs="+", default=[], metavar="CODE", help="print a sample of these codes")
    parser.add_argument("--sample", type=int, default=20, help="how many hits of each code")
    parser.add_argument("--context", type=int, default=4, help="how many lines around each")
    options = parser.parse_args()

    files = sorted(options.folder.rglob("*.py"))
    if not files:
        sys.exit(f"{options.folder} has no .py files")
    problems = {} if options.no_problems else leaderboard_problems(options.folder.resolve())
    hits: dict[tuple[str, str], list[Hit]] = defaultdict(list)
    seconds = []
    for file in files:
        start = time.perf_counter()
        for found in check(file, problems.get(file.stem)):
            hits[found["code"], found["severity"]].append(Hit(file, found["line"], found["message"]))
        seconds.append(time.perf_counter() - start)

    print(f"{len(files)} candidates, {sum(file.stem in problems for file in files)} with their problem")
    print(f"the whole command: median {statistics.median(seconds) * 1000:.0f} ms")
    print(f"{'code':22}{'severity':10}{'files':>6}{'hits':>6}")
    for (code, severity), found in sorted(hits.items()):
        print(f"{code:22}{severity:10}{len({hit.file for hit in found}):6}{len(found):6}")
    for (code, _), found in sorted(hits.items()):
        if code in options.show:
            for hit in random.Random(0).sample(found, min(options.sample, len(found))):
                show(hit, options.context)


if __name__ == "__main__":
    main()
