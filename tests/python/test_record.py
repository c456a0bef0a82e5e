"""One record of every kernel, through the commands, the workspace and Python."""

import fcntl
import json
import os
import re
import signal
import subprocess
import sys

import pytest
import winnow
from corpus import Problem
from releases import FIRST, restore_project
from searching import QUICK, kernel, write_problem

CPU = ["--device", "cpu"]


def rows(listing, *keys):
    return [tuple(row[key] for key in keys) for row in listing["kernels"]]


def test_eval_leaves_no_store_unless_there_is_one(cli, tmp_path, server_environment):
    (tmp_path / "k.py").write_text(kernel(0))
    words = ["eval", write_problem(tmp_path), "k.py", *QUICK, "--no-timing", "--json"]
    assert "kernel_id" not in cli(*words, env=server_environment).json
    assert not (tmp_path / ".winnow").exists()
    assert cli(*words, "--store", ".winnow", env=server_environment).json["kernel_id"] == "k1"
    (tmp_path / "k.py").write_text(kernel(1))
    assert "kernel_id" not in cli(*words, "--no-record", env=server_environment).json
    assert cli(*words, env=server_environment).json["kernel_id"] == "k2"


def test_a_store_that_cannot_be_used_costs_no_verdict(cli, tmp_path, server_environment):
    (tmp_path / "k.py").write_text(kernel(0))
    (tmp_path / ".winnow").mkdir()
    (tmp_path / ".winnow/runs.sqlite").write_text("notes " * 100)
    done = cli("eval", write_problem(tmp_path), "k.py", *QUICK, "--json", env=server_environment)
    assert (done.status, done.json["verdict"]) == (0, "correct")
    assert "damaged" in done.json["notices"][-1]
    assert (tmp_path / ".winnow/runs.sqlite").read_text() == "notes " * 100


def test_a_shell_can_do_everything_in_a_workspace(cli, tmp_path, server_environment):
    folder = tmp_path / "it's mine"
    made = cli("init", write_problem(tmp_path), "--out", folder, *QUICK, env=server_environment)
    assert made.status == 0, made.err
    task = (folder / "TASK.md").read_text()
    assert "- float32[64, 8]\n\nWrite" in task and "a..b" not in task and "graph may" not in task

    def shell(*words, cwd=folder):
        environment = os.environ | server_environment
        done = subprocess.run(
            [folder / "winnow", *words, "--json"], cwd=cwd, env=environment, capture_output=True
        )
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def judge(code, *words):
        (folder / "kernel.py").write_text(code)
        return shell("eval", "problem.py", "kernel.py", *words)

    assert shell("kernels")["best"] is None
    start = shell("eval", "problem.py", "kernel.py")
    assert (start["verdict"], start["kernel_id"], start["trials"]["total"] < 5) == ("correct", "k1", True)
    assert judge(kernel(0, factor=3), "--note", "three")["best_id"] == "k1"
    assert "k3 beat the best, k1" in judge(kernel(0), "--note", "no pause")["notices"][0]
    slow = judge(kernel(5), "--baseline", "best")
    assert (slow["timing"]["baseline"], slow["timing"]["outcome"], slow["best_id"]) == ("k3", "slower", "k3")

    (folder / "kernel.py").write_text("# Never judged.\n")
    shell("kernels", "best", "--out", "kernel.py")
    assert (folder / "kernel.py").read_text() == kernel(0)
    assert shell("kernels", "k5")["kernel_code"] == "# Never judged.\n"
    judge(kernel(0, factor=4))
    assert shell("eval", "problem.py", "best", "--final")["hazards"] == []
    listing = shell("kernels", cwd=tmp_path)
    assert rows(listing, "id", "parent", "verdict", "note") == [
        ("k1", None, "correct", ""),
        ("k2", "k1", "incorrect", "three"),
        ("k3", "k2", "correct", "no pause"),
        ("k4", "k3", "correct", ""),
        ("k5", "k4", None, ""),
        ("k6", "k3", "incorrect", ""),
    ]

    # Writing it again changes nothing, and never takes a file away.
    assert cli("init", "twice.py", "--out", folder, *QUICK, env=server_environment).status == 0
    assert (folder / "kernel.py").read_text() == kernel(0, factor=4)
    (folder / "AGENTS.md").write_text("Mine.")
    refused = cli("init", "twice.py", "--out", folder, *QUICK, env=server_environment)
    assert refused.status == 2 and "AGENTS.md" in refused.err
    assert (folder / "AGENTS.md").read_text() == "Mine."


def test_a_workspace_registers_its_server_with_the_variables_that_it_needs(cli, tmp_path):
    tomllib = pytest.importorskip("tomllib")
    toolkit = {"CUDA_HOME": '/opt/"cuda" $13', "OPENAI_API_KEY": "secret"}
    assert cli("init", write_problem(tmp_path), "--out", "work", *QUICK, env=toolkit).status == 0
    folder = tmp_path / "work"
    server = json.loads((folder / ".mcp.json").read_text())["mcpServers"]["winnow"]
    for_codex = tomllib.loads((folder / ".codex/config.toml").read_text())["mcp_servers"]["winnow"]
    assert {key: for_codex[key] for key in server} == server
    assert server["env"]["CUDA_HOME"] == toolkit["CUDA_HOME"]
    assert not any("secret" in file.read_text() for file in folder.rglob("*") if file.is_file())
    skill = (folder / ".agents/skills/winnow-kernels/SKILL.md").read_text()
    assert skill.startswith("---\nname: winnow-kernels\ndescription: ")

    call = {"name": "run_correctness", "arguments": {"kernel_file": str(folder / "kernel.py")}}
    messages = [{"method": "initialize"}, {"method": "tools/call", "params": call}]
    lines = "".join(json.dumps({"jsonrpc": "2.0", "id": i, **one}) + "\n" for i, one in enumerate(messages))
    done = subprocess.run(
        [server["command"], *server["args"]],
        input=lines,
        text=True,
        env=server["env"],
        cwd="/",
        capture_output=True,
    )
    result = json.loads(done.stdout.splitlines()[-1])["result"]["structuredContent"]
    assert (result["verdict"], result["best_id"]) == ("correct", "k1")
    assert cli("kernels", "--json", cwd=folder).json["best"] == "k1"


def test_tune_keeps_every_variant_and_ranks_its_finalists_side_by_side(cli, tmp_path):
    (tmp_path / "k.py").write_text(kernel(9))
    words = [write_problem(tmp_path), "k.py", "PAUSE=3,2,20", "--store", ".winnow", *QUICK, "--json"]
    result = cli("tune", *words).json
    first, second, last = result["variants"]
    assert (first["constants"], last["contest"], result["interrupted"]) == ({"PAUSE": 2}, None, False)
    assert second["contest"]["outcome"] != "faster"
    listing = cli("kernels", "twice.py", *CPU, "--json").json
    assert rows(listing, "parent", "note")[1:] == [("k1", f"PAUSE={pause}") for pause in (2, 3, 20)]
    assert listing["best"] == result["kernel_id"] == "k2"
    assert [variant["kernel_id"] for variant in result["variants"]] == ["k2", "k3", "k4"]
    table = cli("tune", *words[:2], "PAUSE=20,9", *words[3:-1]).out
    assert re.findall(r"^(k\d+)  (PAUSE=\d+)", table, re.M) == [("k1", "PAUSE=9"), ("k4", "PAUSE=20")]


@pytest.mark.gpu
@pytest.mark.quiet
def test_on_a_gpu_only_a_real_gain_takes_the_lead(judged, tmp_path):
    problem = Problem("x", "torch.randn(1 << 22)", "x + 1 + 1 + 1")

    def send(forward):
        return judged(
            problem.source, problem.candidate(forward), "--store", "kept", "--trials", 1, device="cuda"
        ).json

    assert send("x + 2 + 1")["best_id"] == "k1"
    assert "k2 beat the best, k1" in send("x + 3")["notices"][0]
    assert send("3 + x")["best_id"] == "k2"


def at_second_variant(process):
    return any(line.startswith("variant 2 of 2") for line in process.stderr)


def interrupted(folder, wait, *words, variables=None):
    """The JSON of a command that gets Ctrl-C after `wait`."""
    line = [sys.executable, "-m", "winnow", *map(str, [*words, *QUICK, "--json"])]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(line, cwd=folder, env=os.environ | (variables or {}), **pipes) as process:
        assert wait(process)
        process.send_signal(signal.SIGINT)
        result = json.loads(process.stdout.read())
    assert process.returncode == 130
    return result


@pytest.mark.parametrize("served", [False, True])
def test_an_interrupted_tuning_gives_what_it_has(tmp_path, server_environment, served):
    (tmp_path / "k.py").write_text(kernel(9))
    words = ["tune", write_problem(tmp_path), "k.py", "PAUSE=0,100000", "--out", "best.py", "--note", "a"]
    result = interrupted(
        tmp_path, at_second_variant, *words, variables=server_environment if served else None
    )
    assert (result["interrupted"], len(result["variants"]), result["best_id"]) == (True, 1, "k2")
    assert (tmp_path / "best.py").read_text() == kernel(0)


def test_a_tuning_whose_time_is_up_still_judges_its_winner_in_full(cli, tmp_path, server_environment):
    (tmp_path / "k.py").write_text(kernel(9))
    words = ["tune", write_problem(tmp_path), "k.py", "PAUSE=1,0,2", *QUICK, "--json", "--max-seconds"]
    done = cli(*words, 0, env=server_environment)
    result = done.json
    assert (done.status, result["untried"], result["interrupted"]) == (0, ["PAUSE=0", "PAUSE=2"], False)
    assert result["best"]["constants"] == {"PAUSE": 1}
    assert "screened" not in [finding["code"] for finding in result["best"]["findings"]]
    assert cli(*words, 600, env=server_environment).json["untried"] == []
    assert "--max-seconds" in cli(*words, "nan").json["error"]["message"]


def test_tune_is_served(cli, tmp_path, server_environment):
    """The secret seed lasts as long as the problem is warm."""
    (tmp_path / "k.py").write_text(kernel(9))
    words = [write_problem(tmp_path), "k.py", *QUICK, "--store", "store", "--json"]
    seed = cli("eval", *words, env=server_environment).json["seed"]
    best = cli("tune", *words, "PAUSE=0", env=server_environment).json["kernel_id"]
    assert cli("kernels", words[0], best, *words[2:]).json["result"]["seed"] == seed


@pytest.mark.parametrize("use", [["eval"], ["kernels", "--out", "best.py"]], ids=lambda use: use[0])
def test_using_the_best_holds_the_contest_that_was_interrupted(cli, tmp_path, server_environment, use):
    problem = write_problem(tmp_path)
    (tmp_path / "k.py").write_text(kernel(30))
    assert cli("eval", problem, "k.py", *QUICK, "--note", "slow", env=server_environment).status == 0
    result = interrupted(
        tmp_path, at_second_variant, "tune", problem, "k.py", "PAUSE=0,100000", variables=server_environment
    )
    assert result["best_id"] == "k1" and "k2 has not met the best" in result["notices"][-1]
    assert "may be faster" in cli("kernels", problem, "best", *QUICK).out
    assert cli(*use, problem, "best", *QUICK, "--json", env=server_environment).json["kernel_id"] == "k2"


def test_an_interrupted_contest_still_gives_the_verdict(cli, tmp_path, server_environment):
    problem = write_problem(tmp_path)
    (tmp_path / "k.py").write_text(kernel(30))
    assert cli("eval", problem, "k.py", *QUICK, "--note", "slow", env=server_environment).status == 0
    (tmp_path / "k.py").write_text(kernel(0))

    def judged(_):
        listings = (cli("kernels", problem, *CPU, "--json").json for _ in range(500))
        return any(rows(listing, "verdict") == [("correct",)] * 2 for listing in listings)

    with next((tmp_path / ".winnow/contests").iterdir()).open() as contests:
        fcntl.flock(contests, fcntl.LOCK_EX)
        result = interrupted(tmp_path, judged, "eval", problem, "k.py", variables=server_environment)
    assert (result["verdict"], result["kernel_id"]) == ("correct", "k2")


def test_runs_and_python_feed_the_same_record(cli, tmp_path, server_environment):
    problem = write_problem(tmp_path)
    call = {"name": "submit_kernel", "arguments": {"kernel_code": kernel(1), "note": "first"}}
    (tmp_path / "script.json").write_text(json.dumps([{"calls": [call]}]))
    assert cli("run", problem, "--model", "replay:script.json", *QUICK).status == 0
    options = {"require_kernel": False, "trials": 1, "draws": "own"}
    with winnow.Judge("cpu", store=tmp_path / ".winnow", **options) as judge:
        assert judge.evaluate(tmp_path / problem, kernel(0)).correct
        toolbox = winnow.Toolbox(tmp_path / problem, judge=judge)
        assert toolbox.call("run_correctness", {"kernel_code": kernel(0, factor=3)}).kernel_id == "k1"
        assert toolbox.call("list_kernels").result["total"] == 1, "an episode sees no others' kernels"
        assert toolbox.call("run_correctness", {"kernel_file": __file__}).status == "bad_call"

    listing = cli("kernels", problem, *CPU, "--json").json
    assert rows(listing, "verdict", "note") == [("correct", "first"), ("correct", ""), ("incorrect", "")]
    assert (listing["best"], listing["unchallenged"]) == ("k1", 1)
    assert cli("kernels", problem, "k1", *CPU, "--json").json["profile"]["least_us"] > 0
    assert cli("kernels", problem, *QUICK, "--settle", "--json", env=server_environment).json["best"] == "k2"


def test_the_kernels_of_a_released_store_enter_the_record(cli, tmp_path, server_environment):
    restore_project(FIRST, tmp_path)
    (record,) = cli("kernels", "--json").json["records"]
    problem = record["problem_path"]
    listing = cli("kernels", problem, *CPU, "--json").json
    assert (record["terms"], listing["best"]) == ({"device": "cpu"}, None)
    assert rows(listing, "id", "verdict", "time_us") == [("k1", "incorrect", None), ("k2", "correct", None)]
    settled = cli("kernels", problem, *QUICK, "--settle", "--json", env=server_environment).json
    assert settled["best"] == "k2" and settled["kernels"][1]["time_us"] > 0
