"""A warm `winnow profile` against `ncu --set full` on the same candidate: python bench/profile_speed.py

Both find the extension built. The baseline profiles one call and nothing else; winnow also checks and times it.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "python"))
from known_causes import CAUSES  # noqa: E402

ONE_CALL = """
import pathlib, torch
from winnow.worker import extensions, standalone_build
major, minor = torch.cuda.get_device_capability()
extensions.install(lambda request: standalone_build.build(request, pathlib.Path.cwd(), architecture=10 * major + minor))
import candidate, problem
model, inputs = candidate.ModelNew(), problem.get_inputs()
model(*inputs)
with torch.cuda.profiler.profile():
    model(*inputs)
    torch.cuda.synchronize()
"""
NCU = ["ncu", "--set", "full", "--clock-control", "none", "--profile-from-start", "off"]
WINNOW = [sys.executable, "-m", "winnow"]


def timed(command: list[str], folder: str) -> tuple[float, str]:
    start = time.perf_counter()
    output = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout
    return time.perf_counter() - start, output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    cause = next(cause for cause in CAUSES if cause.name == "bank_conflicts")
    profile = [*WINNOW, "profile", "problem.py", "candidate.py"]
    ours, theirs = [], []
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([*WINNOW, "serve"], stdout=subprocess.PIPE) as server,
    ):
        try:
            Path(folder, "problem.py").write_text(cause.problem)
            Path(folder, "candidate.py").write_text(cause.candidate)
            assert server.stdout is not None and server.stdout.readline()
            cold, text = timed(profile, folder)
            print(f"{text}\nThe first profile took {cold:.1f} s, and has {len(text)} characters.", flush=True)
            for _ in range(repeats):
                # Meanwhile the server gets ready for its next profile, as it does while a model thinks.
                seconds, report = timed([*NCU, sys.executable, "-c", ONE_CALL], folder)
                assert "Speed Of Light" in report
                theirs.append(seconds)
                seconds, report = timed([*profile, "--json"], folder)
                result = json.loads(report)
                assert result["counters"]["available"], result["counters"]
                ours.append(seconds)
                print(
                    f"ncu {theirs[-1]:.1f} s; winnow {seconds:.1f} s, {result['profile_seconds']:.1f} s of it for the counters",
                    flush=True,
                )
        finally:
            server.terminate()
    print(
        f"medians: ncu --set full {statistics.median(theirs):.1f} s, winnow profile {statistics.median(ours):.1f} s"
    )


if __name__ == "__main__":
    main()
