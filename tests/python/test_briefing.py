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
    (run,) = stored_runs(cli)
    return run, run["messages"][1]["content"], done.err


def test_a_kernel_from_elsewhere_is_shown_and_ported_by_edits(cli, tmp_path):
    (tmp_path / "p.py").write_text(PROBLEM)
    (tmp_path / "old kernel.py").write_text(WRONG.replace("\n", "\r\n"), encoding="utf-16")
    edit = {"old": "FACTOR = 3", "new": "FACTOR = 2"}
    calls = [
        {"name": "run_correctness", "arguments": {"kernel_id": "k1"}},
        {"name": "submit_kernel", "arguments": {"kernel_id": "k1", "edits": [edit]}},
    ]
    run, prompt, progress = run_script(
        cli, tmp_path, "p.py", calls, "--start-from", "old kernel.py", "--backend", "tilelang"
    )
    assert WRONG.strip() in prompt and example("tilelang") in prompt
    assert [turn["calls"][0]["result"]["verdict"] for turn in run["steps"]] == ["incorrect", "correct"]
    assert run["kernel_code"] == RIGHT
    assert progress.startswith("winnow: warning: kernels for --backend tilelang cannot run here")


def test_an_empty_file_is_nothing_to_start_from(cli, tmp_path):
    (tmp_path / "k.py").write_text("\n")
    done = cli("run", "softmax", "--model", "replay:script.json", "--start-from", "k.py")
    assert done.status == 2 and "k.py is empty" in done.err


def test_the_model_hears_what_the_problem_declares_and_the_judge_finds_its_data(cli, tmp_path):
    (tmp_path / "captured").mkdir()
    (tmp_path / "captured" / "width.txt").write_text("24")
    declarations = """
import pathlib
ROWS = 640
MODE = "eval"
DATA_FILES = ["width.txt"]
WIDTH = int(pathlib.Path(__file__).with_name("width.txt").read_text())
def get_inputs():
    return [torch.randn(ROWS, WIDTH)]
INPUT_SETS = [get_inputs, lambda: [torch.randn(3, WIDTH)]]
"""
    (tmp_path / "captured" / "p.py").write_text(PROBLEM + declarations)
    calls = [{"name": "submit_kernel", "arguments": {"kernel_code": RIGHT}}]
    run, prompt, _ = run_script(cli, tmp_path, "captured/p.py", calls, "--set", "ROWS=7", "--backward")
    assert run["outcome"] == "correct" and "640" not in prompt.split("```")[1]
    for words in ("ROWS = 7", "- float32[7, 24]\n- float32[3, 24]", "eval mode", "forward plus backward"):
        assert words in prompt
