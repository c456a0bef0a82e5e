import json
import random
import shlex
import signal
import subprocess
import time

import pytest
from sweeping import WINNOW, assert_each_cell_once, stored_runs, wait_until, write_sweep

ALL_MODELS = ("right", "wrong", "silent")


def start_sweep(folder):
    return subprocess.Popen([*WINNOW, "sweep", "sweep.toml"], cwd=folder, stderr=subprocess.DEVNULL)


def turns_so_far(folder):
    runs = json.loads(subprocess.check_output([*WINNOW, "runs", "--json"], cwd=folder))
    return sum(run["turns"] for run in runs)


def results(folder):
    """What may never change again."""
    runs = stored_runs(folder)
    return {id: (run["seconds"], run["messages"]) for id, run in runs.items() if run["finished"]}


def test_a_sweep_accounts_for_every_run(cli, tmp_path):
    write_sweep(tmp_path, ALL_MODELS)
    (tmp_path / "level1/popcorn/2_Broken.py").write_text("1 / 0\n")
    done = cli("sweep", "sweep.toml", "--json")
    outcomes = [cell["outcome"] for cell in done.json["cells"]]
    assert (done.status, outcomes) == (0, ["correct", "incorrect", "no_kernel"] + ["problem_error"] * 3)
    assert "3/6 done, 3 failed, 0 running" in done.err
    assert len(list((tmp_path / ".winnow/report/runs").glob("*.html"))) == 6

    runs = stored_runs(tmp_path)
    for run in runs.values():
        assert (run["name"], run["level"], run["variant"]) == ("night", 1, "popcorn")
        machine = run["settings"]["environment"]
        assert machine["device"] == "cpu" and machine["torch"][0].isdigit() and machine["winnow"]

    again = cli("sweep", "sweep.toml", "--json", "--max-turns", "9")
    assert again.status == 0 and all(cell["outdated"] for cell in again.json["cells"])
    assert not any(cell["outdated"] for cell in cli("sweep", "sweep.toml", "--json").json["cells"])
    assert stored_runs(tmp_path) == runs


def test_a_sweep_survives_kills_at_random_moments(cli, tmp_path):
    write_sweep(tmp_path, repeats=6, delay=0.3)
    chance = random.Random(7)
    kept = {}
    for progress, way in [(0, signal.SIGKILL), (3, signal.SIGKILL), (7, signal.SIGINT), (11, signal.SIGKILL)]:
        with start_sweep(tmp_path) as sweep:
            wait_until(lambda: turns_so_far(tmp_path) >= progress, sweep)  # noqa: B023
            if way == signal.SIGINT:
                assert "still going" in cli("sweep", "sweep.toml").err
            time.sleep(chance.uniform(0, 0.3))
            sweep.send_signal(way)
        assert sweep.returncode in (-signal.SIGKILL, 130, 0)
        now = results(tmp_path)
        assert kept.items() <= now.items()
        kept = now
    assert kept
    assert cli("sweep", "sweep.toml").status == 0
    assert kept.items() <= results(tmp_path).items()
    assert_each_cell_once(tmp_path, ("wrong", "silent"), 6)


def test_a_failing_model_is_not_scored_and_its_cell_resumes(cli, tmp_path):
    write_sweep(tmp_path, ["wrong"])
    script = (tmp_path / "wrong.json").read_text()
    turns = json.loads(script)["turns"]
    turns[1] = {"calls": [{"name": "submit_kernel", "kernel_file": "gone.py"}]}
    (tmp_path / "wrong.json").write_text(json.dumps(turns))
    done = cli("sweep", "sweep.toml", "--json")
    assert (done.status, done.json["left"], done.err.count("no result")) == (3, 1, 3)
    assert [run["finished"] for run in stored_runs(tmp_path).values()] == [False]

    (tmp_path / "wrong.json").write_text(script)
    assert cli("sweep", "sweep.toml").status == 0
    assert_each_cell_once(tmp_path, ["wrong"], 1)


def test_a_sweep_resumes_after_a_full_disk(tmp_path):
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path]).returncode != 0:
        pytest.skip("this machine allows no mount namespace, so there is no small disk to fill")
    write_sweep(tmp_path, ["silent"], repeats=12)
    (tmp_path / "disk").mkdir()
    sweep = shlex.join([*WINNOW, "sweep", "sweep.toml", "--store", "disk/store"])
    script = f"""mount -t tmpfs -o size=400k none disk
        {sweep} >&2; echo $?
        mount -o remount,size=64m disk
        {sweep} >&2; echo $?
        cp -r disk/store .winnow"""
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["3", "0"], done.stderr
    assert_each_cell_once(tmp_path, ["silent"], 12)
