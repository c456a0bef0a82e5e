"""Profiles kernels whose fault is known, and times their fixed forms: python bench/diagnoses.py [NAME...]

It needs a GPU with counters. It fails if a limit or a first hint is wrong, or if following that hint gains nothing.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "python"))
from known_causes import CAUSES, Cause  # noqa: E402


def winnow(command: list[str], problem: str, candidate: str, record: Path | None) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "problem.py").write_text(problem)
        Path(folder, "candidate.py").write_text(candidate)
        options = [
            "problem.py",
            "candidate.py",
            "--json",
            "--device",
            "cuda",
            "--trials",
            "1",
            "--draws",
            "own",
        ]
        done = subprocess.run(
            [sys.executable, "-m", "winnow", *command, *options], cwd=folder, capture_output=True, text=True
        )
    if record is not None:
        record.write_text(done.stdout or done.stderr)
    return json.loads(done.stdout) if done.returncode == 0 else {}


def row(cause: Cause, faulty: dict, fixed: dict | None) -> tuple[str, bool]:
    if not faulty or fixed == {}:
        return f"| {cause.name} | was not profiled |", False
    hint = (faulty["hints"] or [{"code": "none", "gain": None}])[0]
    right = (faulty["bound"], hint["code"]) == (cause.bound, cause.hint)
    cells = [cause.name, f"{faulty['time_us']:.4g} µs", faulty["bound"], f"{faulty['sol']:.2g}", hint["code"]]
    if fixed is None:
        cells += ["", "", ""]
    else:
        after_us = fixed["timing"]["candidate_us"]["median"]
        gain = faulty["time_us"] / after_us
        right = right and gain > 1.1
        cells += [f"{hint['gain'] or 1:.1f}x", f"{after_us:.4g} µs", f"{gain:.1f}x"]
    return "| " + " | ".join([*cells, "yes" if right else "NO"]) + " |", right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these cases")
    parser.add_argument("--record", type=Path, help="a folder for each profile's JSON")
    parser.add_argument("--jobs", type=int, default=1, help="profiles at once; measurements still take turns")
    arguments = parser.parse_args()
    causes = [cause for cause in CAUSES if cause.name in arguments.names or not arguments.names]
    if arguments.record:
        arguments.record.mkdir(parents=True, exist_ok=True)

    with ThreadPoolExecutor(arguments.jobs) as pool:

        def start(cause: Cause, candidate: str | None, suffix: str):
            record = arguments.record and arguments.record / f"{cause.name}{suffix}.json"
            command = ["eval"] if suffix else ["profile", "--raw"]
            return candidate and pool.submit(winnow, command, cause.problem, candidate, record)

        jobs = [
            (cause, start(cause, cause.candidate, ""), start(cause, cause.fixed, "_fixed"))
            for cause in causes
        ]
        print(
            "| Kernel | Time | Limit | `sol` | First hint | Estimated gain | After the hint | Gain | Right |"
        )
        print("| --- " * 9 + "|")
        wrong = 0
        for cause, faulty, fixed in jobs:
            text, right = row(cause, faulty.result(), fixed and fixed.result())
            print(text, flush=True)
            wrong += not right
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
