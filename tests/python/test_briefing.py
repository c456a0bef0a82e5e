"""What `winnow run` tells the model, and hands to the judge."""

import json

from agent_samples import PROBLEM, QUICK, RIGHT, WRONG, stored_runs
from test_backends import example


def run_script(cli, folder, problem, calls, *options):
    (folder / "script.json").write_text(json.dumps({"turns": [{"calls": [call]} for call in calls]}))
    done = cli(
        "run", problem, "--model", "replay:script.json", "--no-stock-check", *QUICK, *options, "--json"
    )
    assert done.status == 0, done.err
    return stored_runs(cli)[0]


def test_a_kernel_from_elsewhere_is_shown_and_ported_by_edits(cli, tmp_path):
    (tmp_path / "p.py").write_text(PROBLEM)
    (tmp_path / "old kernel.py").write_text(WRONG.replace("\n", "\r\n"), encoding="utf-16")
    edit = {"old": "FACTOR = 3", "new": "FACTOR = 2"}
    calls = [
        {"name": "run_correctness", "arguments": {"kernel_id": "k1"}},
        {"name": "submit_kernel", "arguments": {"kernel_id": "k1", "edits": [edit]}},
    ]
    run = run_script(cli, tmp_path, "p.py", calls, "--start-from", "old kernel.py", "--backend", "tilelang")
    assert WRONG.strip() in run["first_prompt"] and example("tilelang") in run["first_prompt"]
    assert [turn["calls"][0]["result"]["verdict"] for turn in run["steps"]] == ["incorrect", "correct"]
    assert run["kernel_code"] == RIGHT
