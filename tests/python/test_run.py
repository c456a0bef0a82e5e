"""`winnow run` and `winnow tune`, with the real judge."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest
from agent_samples import QUICK, RIGHT, write_problem
from model_apis import Reply
from model_server import KEY, ModelServer, Stall


def test_no_reply_is_lost_or_paid_for_twice_across_kill_and_ctrl_c(cli, tmp_path):
    environment = {"OPENAI_API_KEY": KEY}
    peek = RIGHT + f"\nimport os\nassert {KEY[:10]!r} not in str(os.environ)\n"
    before_kill, before_interrupt = Stall(), Stall()
    steps = [Reply(f"```python\n{peek}```"), before_kill, before_interrupt, Reply("I am done.")]

    def start(stall, *words):
        command = [sys.executable, "-m", "winnow", "run", *map(str, words), "--out", "best.py", "--json"]
        process = subprocess.Popen(
            command, cwd=tmp_path, env=os.environ | environment, stdout=subprocess.PIPE
        )
        while not stall.reached.wait(0.2):
            assert process.poll() is None
        return process

    with ModelServer("chat", steps) as server:
        with start(before_kill, write_problem(tmp_path), *server.options, *QUICK) as process:
            second = cli("run", "--resume", 1, env=environment)
            process.kill()
        assert (second.status, "still going" in second.err) == (2, True)
        assert (tmp_path / "best.py").read_text() == peek

        with start(before_interrupt, "--resume", 1) as process:
            process.send_signal(signal.SIGINT)
            interrupted = json.load(process.stdout)
        assert (process.returncode, interrupted["ending"], interrupted["kernel_code"]) == (
            130,
            "interrupted",
            peek,
        )

        done = cli("run", "--resume", 1, "--max-turns", 2, "--json", env=environment)
    assert server.requests[1] == server.requests[2] == server.requests[3]
    assert "float32[" in server.requests[0]["messages"][1]["content"]
    assert (done.status, done.json["turns"], done.json["auto_submitted"]) == (0, 2, True)
    assert cli("run", "--resume", 1, "--json").json == done.json
    loop = done.json["timing"]["loop"]
    line = cli("run", "--resume", 1).out.splitlines()[1]
    assert line.startswith("in a loop: ") and line.endswith(f": {loop['speedup']:.2f}x, {loop['outcome']}")


def test_a_broken_problem_ends_the_run_before_the_model_is_asked(cli, tmp_path):
    (tmp_path / "broken.py").write_text("raise ValueError('no such data')")
    with ModelServer("chat", []) as server:
        done = cli("run", "broken.py", *server.options, *QUICK, "--json")
    assert (done.status, done.json["outcome"]) == (2, "problem_error")
    assert "no such data" in done.err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("problem.py", "--model"),
        ("missing.py --model replay:script.json", "missing.py"),
        ("problem.py --model replay:problem.py", "is not JSON"),
        ("problem.py --model anthropic:m --base-url http://127.0.0.1:0/v1", "ANTHROPIC_API_KEY"),
        ("problem.py --model replay:script.json --max-turns 0", "--max-turns"),
        ("problem.py --model replay:script.json --tools static_chek", "'static_check'"),
        ("problem.py --model replay:script.json --backend rust", "cuda, cpp, triton"),
        ("problem.py --model replay:script.json --out problem.py", "overwrite the problem"),
        ("--resume 1", ".winnow"),
    ],
)
def test_bad_usage_names_its_cause_and_stores_nothing(cli, tmp_path, words, cause):
    (tmp_path / "problem.py").write_text("import torch")
    (tmp_path / "script.json").write_text("[]")
    done = cli("run", *words.split(), env={"ANTHROPIC_API_KEY": ""})
    assert done.status == 2
    assert cause in done.err
    assert not (tmp_path / ".winnow").exists()


def test_tune_checks_every_variant_and_keeps_a_right_one(cli, tmp_path):
    problem = write_problem(tmp_path)
    (tmp_path / "kernel.py").write_text(RIGHT.replace("FACTOR = 2", "FACTOR = 0  # tuned"))
    done = cli("tune", problem, "kernel.py", "FACTOR=3,2,2 +", *QUICK, "--out", "tuned.py", "--json")
    assert done.status == 0
    verdicts = [(variant["constants"]["FACTOR"], variant["verdict"]) for variant in done.json["variants"]]
    assert verdicts == [(2, "correct"), (3, "incorrect"), ("2 +", "build_error")]
    assert "FACTOR = 2  # tuned" in (tmp_path / "tuned.py").read_text()

    table = cli("tune", problem, "kernel.py", "FACTOR=2", *QUICK).out
    assert re.search(r"best   speedup [\d.]+x  loop [\d.]+ .s, [\d.]+x", table), table

    unknown = cli("tune", problem, "kernel.py", "BLOCK=1,2")
    assert (unknown.status, "does not define BLOCK" in unknown.err) == (2, True)
