"""The demo, with the real judge."""

import os
import subprocess
import sys

import pytest
from agent_samples import EXAMPLES, stored_runs

SIX_TOOLS = {
    "get_gpu_specs",
    "compile_kernel",
    "run_correctness",
    "profile_kernel",
    "static_check",
    "submit_kernel",
}


@pytest.mark.slow
def test_the_demo_goes_from_a_build_error_to_a_right_kernel(cli, tmp_path, device):
    environment = {**os.environ, "WINNOW": f"{sys.executable} -m winnow", "MODEL": ""}
    script = EXAMPLES.parent / "scripts" / "demo.sh"
    done = subprocess.run(
        [script, "--device", device], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "SCRIPTED" in done.stdout
    assert os.path.exists(done.stdout.split("The report: ")[1].strip())

    runs = stored_runs(cli)
    assert [(run["outcome"], run["auto_submitted"]) for run in runs] == [("correct", False)] * 2
    for run in runs:
        calls = [call for turn in run["steps"] for call in turn["calls"]]
        assert {call["name"] for call in calls} == SIX_TOOLS
        assert [call["result"]["verdict"] for call in calls if not call["ok"]] == ["build_error", "incorrect"]
        *checks, final = (
            call["result"] for call in calls if call["name"] in ("run_correctness", "submit_kernel")
        )
        seen = {trial["seed"] for check in checks for trial in check["trials"]["draws"]}
        assert seen and not seen & {trial["seed"] for trial in final["trials"]["draws"]}
        assert run["profile"]["bound"]
