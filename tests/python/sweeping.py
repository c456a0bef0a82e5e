"""A small sweep with scripted models, and what must be true of it in the end."""

import json
import subprocess
import sys
import time

from corpus import BLEND, slowed

WINNOW = [sys.executable, "-m", "winnow"]
WRONG = BLEND.candidate("a + b")
SCRIPTS = {
    "right": [("static_check", WRONG), ("submit_kernel", BLEND.candidate())],
    "wrong": [("static_check", WRONG), ("submit_kernel", WRONG)],
    "silent": [("static_check", WRONG)],
}
OUTCOMES = {"right": "correct", "wrong": "incorrect", "silent": "no_kernel"}
# Ends a problem whose sizes are a constant and the content of a file beside it.
SIZED = """N = 100
def columns():
    with open(os.path.join(os.path.dirname(__file__), "size.txt")) as file:
        return int(file.read())
"""


def write_sweep(folder, models=("wrong", "silent"), repeats=1, delay=0.0):
    (folder / "level1/popcorn").mkdir(parents=True, exist_ok=True)
    (folder / "level1/popcorn/1_Blend.py").write_text(slowed(BLEND.source))
    text = f"""name = "night"
problems = ["level1/*/*.py"]
devices = ["cpu"]
repeats = {repeats}
agents_per_device = 3
final_profile = false
[agent]
require_kernel = false
trials = 1
draws = "own"
"""
    for model in models:
        turns = [
            {"calls": [{"name": name, "arguments": {"kernel_code": code}}]} for name, code in SCRIPTS[model]
        ]
        (folder / f"{model}.json").write_text(json.dumps({"turns": turns, "delay_seconds": delay}))
        text += f"[[models]]\nname = '{model}'\nmodel = 'replay:{model}.json'\n"
    (folder / "sweep.toml").write_text(text)


def stored_runs(folder, *options):
    """Whole, by id."""
    done = subprocess.run(
        [*WINNOW, "runs", "--export", "jsonl", *options], cwd=folder, capture_output=True, check=True
    )
    return {run["id"]: run for run in map(json.loads, done.stdout.splitlines())}


def wait_until(condition, process):
    ends = time.monotonic() + 600
    while not condition():
        assert process.poll() is None and time.monotonic() < ends
        time.sleep(0.1)


def assert_each_cell_once(folder, models, repeats):
    runs = stored_runs(folder).values()
    assert sorted((run["model"], run["outcome"], run["turns"], run["finished"]) for run in runs) == sorted(
        (model, OUTCOMES[model], len(SCRIPTS[model]), True) for model in models for _ in range(repeats)
    )
