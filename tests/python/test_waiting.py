"""Short work does not wait for long work. The long work here takes minutes at least, so no test needs a clock."""

import contextlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import winnow
from corpus import BLEND
from http_server import wait_until

QUICK = {"device": "cpu", "trials": 1, "draws": "own", "require_kernel": False}
PATIENCE = 240


def announcing(when, then):
    """A problem whose reference touches `begun` at its `when`th draw, and then does that."""
    return (
        BLEND.source
        + f"""
import pathlib, time
drawn, draw = [], get_inputs
def get_inputs():
    drawn.append(1)
    if len(drawn) == {when}:
        pathlib.Path("begun").touch()
        {then}
    return draw()
"""
    )


ENDLESS = {
    "draw": (announcing(1, "time.sleep(3600)"), {}),
    "timing": (announcing(30, "pass"), {"timed_calls": 1000}),
}


@pytest.fixture
def judge(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with winnow.Judge(timeout=1800, **QUICK) as made:
        yield made


@pytest.mark.parametrize("long_work", ENDLESS)
def test_a_small_candidate_passes_long_work_in_its_own_process(judge, tmp_path, long_work):
    problem, options = ENDLESS[long_work]
    long = judge.submit(problem, BLEND.candidate("time.sleep(0.1)\nreturn a * 0.75 - b"), **options)
    wait_until((tmp_path / "begun").exists)
    assert judge.evaluate(BLEND.source, BLEND.candidate(), deadline=PATIENCE).timing is not None
    assert not long.done()


@contextlib.contextmanager
def command(folder, problem, *words):
    (folder / "problem.py").write_text(problem)
    (folder / "kernel.py").write_text(BLEND.candidate("time.sleep(0.1)\nreturn a * 0.75 - b"))
    words = ["eval", "problem.py", "kernel.py", "--device", "cpu", "--trials", 1, "--draws", "own", *words]
    with subprocess.Popen(
        [sys.executable, "-m", "winnow", *map(str, words)], cwd=folder, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.mark.parametrize("long_work", ENDLESS)
def test_a_small_candidate_passes_another_commands_long_work(judge, tmp_path, long_work):
    problem, options = ENDLESS[long_work]
    calls = ["--timed-calls", options["timed_calls"]] if options else []
    with command(tmp_path, problem, "--timeout", 1800, *calls) as long:
        wait_until((tmp_path / "begun").exists)
        assert judge.evaluate(BLEND.source, BLEND.candidate(), deadline=PATIENCE).timing is not None
        assert long.poll() is None


def test_a_command_says_what_it_waits_for(tmp_path):
    with command(tmp_path, ENDLESS["draw"][0]) as long:
        assert any(line.startswith("waiting for the problem's draws") for line in long.stderr)


@pytest.mark.slow
def test_a_timing_can_use_a_reference_that_was_stopped_for_it(judge):
    """Each new seed has slow draws, which give way to the others' timings on the same reference."""
    slow = BLEND.source + (
        "import time\ndraw, calls = get_inputs, []\n"
        "def get_inputs():\n    calls.append(1)\n    time.sleep(0.7 * (len(calls) % 60 == 0))\n    return draw()\n"
    )

    def verdict(number):
        problem = slow if number % 4 else BLEND.source
        return judge.evaluate(problem, BLEND.candidate(), seed=number + 1, deadline=PATIENCE).verdict

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(verdict, range(8))) == ["correct"] * 8
