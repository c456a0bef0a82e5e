"""A warm `winnow profile` against `ncu --set full` on the same candidate: python bench/profile_speed.py

Both find the extension built. The baseline profiles one call and nothing else; winnow also checks and times it.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import WINNOW, Bench, bench_on

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "python"))
from known_causes import CAUSES  # noqa: E402

ONE_CALL = """
import pathlib, torch
from winnow.worker.sandboxed import extensions, standalone_build
major, minor = torch.cuda.get_device_capability()
extensions.install(lambda request: standalone_build.build(request, pathlib.Path.cwd(), architecture=10 * major + minor))
import candidate, problem
model, inputs = candidate.ModelNew(), problem.get_inputs()
model(*inputs)
with torch.cuda.profiler.profile():
    model(*inputs)
    torch.cuda.synchronize()
"""
NCU = "ncu --set full --clock-control none --profile-from-start off --target-processes application-only"
PROFILE = [*WINNOW, "profile", "problem.py", "candidate.py"]


def timed(command: list[str], bench: Bench) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=bench.folder, env=bench.environment, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed: {done.stdout}")
    return time.perf_counter() - start, done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    cause = next(cause for cause in CAUSES if cause.name == "bank_conflicts")
    ours, theirs = [], []
    with bench_on("cuda") as bench, bench.server():
        (bench.folder / "problem.py").write_text(cause.problem)
        (bench.folder / "candidate.py").write_text(cause.candidate)
        cold, text = timed(PROFILE, bench)
        print(f"{text}\nThe first profile took {cold:.1f} s, and has {len(text)} characters.", flush=True)
        for _ in range(repeats):
            # Meanwhile the server gets ready for its next profile, as it does while a model thinks.
            seconds, report = timed([*NCU.split(), sys.executable, "-c", ONE_CALL], bench)
            assert "Speed Of Light" in report, report
            theirs.append(seconds)
            seconds, report = timed([*PROFILE, "--json"], bench)
            result = json.loads(report)
            assert result["counters"]["available"], result["counters"]
            ours.append(seconds)
            counting = result["profile_seconds"]
            print(
                f"ncu {theirs[-1]:.1f} s; winnow {seconds:.1f} s, {counting:.1f} s of it for counters",
                flush=True,
            )
    print(
        f"medians: ncu --set full {statistics.median(theirs):.1f} s, winnow {statistics.median(ours):.1f} s"
    )


if __name__ == "__main__":
    main()
