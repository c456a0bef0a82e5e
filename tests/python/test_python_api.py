import asyncio
import contextlib
import glob
import inspect
import json
import os
import pickle
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import pytest
import winnow
from corpus import BLEND, slowed
from sweeping import SIZED

# They share warm judges in the process.
pytestmark = pytest.mark.xdist_group("library")

EXAMPLES = Path(__file__).parents[2] / "examples"
PROBLEM = slowed(BLEND.source)
RIGHT = BLEND.candidate()
WRONG = BLEND.candidate("a + b")
HANGING = BLEND.candidate("time.sleep(3600)")
ANNOUNCES_AND_HANGS = "ANNOUNCE\ntime.sleep(3600)"
BROKEN = "def f(:\n"
ANY_CODE = {"require_kernel": False}


def children():
    found = set()
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{os.getpid()}\n" in status.read_text():
                found.add(int(status.parent.name))
    return found


def running(judge, forward, **options):
    """Submits a candidate, and returns once it has passed the word ANNOUNCE in `forward`."""
    name = uuid.uuid4().hex
    candidate = BLEND.candidate(forward.replace("ANNOUNCE", f"open({name!r}, 'w')"))
    call = judge.submit(PROBLEM, candidate, **{"timeout": 3600, **options})
    ends = time.monotonic() + 300
    # Its scratch folder is the only place where it can leave a sign.
    while not glob.glob(f"{tempfile.gettempdir()}/winnow-*/*/scratch/{name}"):
        assert not call.done() and time.monotonic() < ends
        time.sleep(0.02)
    return call


@pytest.fixture(scope="module")
def judge():
    with winnow.Judge("cpu", trials=1, draws="own") as judge:
        yield judge


def test_importing_winnow_loads_neither_torch_nor_ray():
    code = "import sys, winnow; winnow.Judge, winnow.Toolbox; print({'torch', 'ray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_typed_options_are_those_of_eval():
    with pytest.raises(winnow.UsageError, match="did you mean 'trials'"):
        winnow.evaluate(PROBLEM, RIGHT, trails=1)
    help_text = subprocess.check_output([sys.executable, "-m", "winnow", "eval", "--help"], text=True)
    flags = {word.split(",")[0] for line in help_text.splitlines() for word in line.split()[:1]}
    names = {flag[2:].replace("-", "_") for flag in flags if flag.startswith("--")}
    typed = {*winnow.VerdictOptions.__annotations__, *inspect.signature(winnow.suite_problem).parameters}
    assert names - {"json", "help", "store", "record", "note", "parent", "remote"} == typed


@pytest.mark.parametrize(
    ("option", "says"),
    [
        ("token", "WINNOW_TOKEN"),
        ("remote", "argument of winnow.Judge"),
        ("remot", "there are device, seed"),
        ("final", "true or false"),
    ],
)
def test_a_misplaced_option_is_not_taken_for_a_slip(option, says):
    with pytest.raises(winnow.UsageError, match=says):
        winnow.evaluate(PROBLEM, RIGHT, **{option: "x"})


def test_a_problem_is_found_in_a_suite(tmp_path):
    path = tmp_path / "KernelBench/level2/popcorn/17_Blend.py"
    path.parent.mkdir(parents=True)
    path.touch()
    assert winnow.suite_problem(tmp_path, level=2, id=17, variant="popcorn") == path
    with pytest.raises(winnow.UsageError, match="18"):
        winnow.suite_problem(tmp_path, 2, 18, "popcorn")
    with pytest.raises(winnow.UsageError, match="suite_problem"):
        winnow.evaluate(path, RIGHT, level=2)


def test_evaluate_takes_paths_and_text_and_mirrors_the_json(tmp_path):
    (tmp_path / "problem.py").write_bytes(PROBLEM.replace("\n", "\r\n").encode("utf-16"))
    result = winnow.evaluate(str(tmp_path / "problem.py"), RIGHT, device="cpu", seed=5, trials=1, draws="own")
    assert (result.verdict, result["seed"], result.correct) == ("correct", 5, True)
    assert result.timing.candidate_us.median == result["timing"]["candidate_us"]["median"] > 0
    assert "no_custom_kernel" in [finding.code for finding in result.findings]
    assert json.loads(json.dumps(result)) == result
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    with pytest.raises(winnow.UsageError, match="missing.py"):
        winnow.evaluate(tmp_path / "problem.py", "missing.py")


def test_a_judge_requires_a_kernel(judge):
    result = judge.evaluate(PROBLEM, RIGHT)
    assert (result.verdict, result.findings[0].code) == ("incorrect", "no_custom_kernel")


def test_a_batch_keeps_its_order(judge):
    cases = [(RIGHT, "correct"), (WRONG, "incorrect"), (BROKEN, "build_error"), ("", "build_error")]
    cases += [(BLEND.candidate("os.abort()"), "crashed"), (WRONG, "incorrect")]
    results = judge.batch([(PROBLEM, code) for code, _ in cases], **ANY_CODE)
    assert [result.verdict for result in results] == [verdict for _, verdict in cases]


def test_a_deadline_is_no_verdict_but_a_timeout_is(judge):
    assert judge.evaluate(PROBLEM, HANGING, timeout=1).verdict == "timeout"
    with pytest.raises(winnow.DeadlineExceeded):
        judge.evaluate(PROBLEM, HANGING, deadline=0.5)
    pairs = [(PROBLEM, HANGING), (PROBLEM, "missing.py")]
    results = judge.batch(pairs, deadline=0.5, return_exceptions=True)
    assert [type(result) for result in results] == [winnow.DeadlineExceeded, winnow.UsageError]


def test_a_deadline_holds_behind_a_full_queue(judge):
    calls = [judge.submit(PROBLEM, HANGING, timeout=3600) for _ in range(40)]
    with pytest.raises(winnow.DeadlineExceeded):
        judge.submit(PROBLEM, WRONG, deadline=0.1).result(timeout=600)
    assert all(call.cancel() for call in reversed(calls))


def test_threads_and_coroutines_share_a_judge(judge):
    async def both():
        return await asyncio.gather(*(judge.evaluate_async(PROBLEM, code) for code in (BROKEN, WRONG)))

    with ThreadPoolExecutor(3) as threads:
        rounds = list(threads.map(lambda _: asyncio.run(both()), range(3)))
    assert [[result.verdict for result in pair] for pair in rounds] == [["build_error", "incorrect"]] * 3


def test_source_is_never_a_path(judge, tmp_path):
    (tmp_path / "right.py").write_text(RIGHT)
    assert judge.evaluate(PROBLEM, winnow.Source(str(tmp_path / "right.py"))).verdict == "build_error"


def test_a_reply_without_text_costs_a_batch_only_its_own_result(judge):
    pairs = [(PROBLEM, code) for code in (winnow.Source(None), WRONG.encode(), BROKEN)]
    empty, raw, broken = judge.batch(pairs, return_exceptions=True)
    assert (str(empty), str(raw)[-9:]) == ("the candidate must be a path or text, not NoneType", "not bytes")
    assert broken.verdict == "build_error"


def test_a_problem_finds_the_files_beside_it(judge, tmp_path, monkeypatch):
    text = PROBLEM.replace("3001", "N, columns()") + SIZED
    (tmp_path / "problem.py").write_text(text)
    (tmp_path / "size.txt").write_text("7")
    monkeypatch.chdir(tmp_path)
    tools = winnow.Toolbox("problem.py", judge=judge, set={"N": numpy.int64(12)})
    monkeypatch.chdir("/")
    result = tools.call("run_correctness", {"kernel_code": WRONG}).evaluation
    assert result.trials.draws[0].inputs.startswith("float32[12, 7]")
    assert (result.comparable, result.sizes) == (False, [{"name": "N", "from": "100", "to": "12"}])
    result = judge.evaluate(winnow.Source(text, folder=tmp_path), WRONG)
    assert result.trials.draws[0].inputs.startswith("float32[100, 7]")
    assert set(type(result).__annotations__) <= set(result)
    with pytest.raises(winnow.UsageError, match="did you mean 'softmax'"):
        judge.evaluate("sofmax", WRONG)


def test_a_candidate_that_hangs_does_not_hold_up_a_measurement(judge):
    hanging = running(judge, ANNOUNCES_AND_HANGS)
    assert judge.evaluate(PROBLEM, RIGHT, deadline=600, **ANY_CODE).correct
    assert hanging.cancel()


def test_candidates_that_give_way_still_time_out(judge):
    hanging = [judge.submit(PROBLEM, BLEND.candidate("any(iter(int, 1))"), timeout=2) for _ in range(2)]
    assert judge.evaluate(PROBLEM, RIGHT, deadline=600, **ANY_CODE).correct
    assert [call.result(600).verdict for call in hanging] == ["timeout"] * 2


def test_memory_that_others_hold_does_not_count_against_a_candidate(judge, tmp_path):
    assert judge.evaluate(PROBLEM, "raise MemoryError\n" + WRONG).findings[0].code == "out_of_memory"

    (crowded := tmp_path / "crowded").touch()
    # Once it has announced itself, this attempt is bound to fail. Only a second one can return.
    needy = f"""
    if os.path.exists({str(crowded)!r}):
        ANNOUNCE
        while os.path.exists({str(crowded)!r}):
            time.sleep(0.02)
        raise MemoryError
    return a + b
    """
    other = running(judge, ANNOUNCES_AND_HANGS)
    call = running(judge, needy, allow_read=[tmp_path])
    crowded.unlink()
    assert other.cancel()
    assert call.result(600).findings[0].code == "wrong_output"


def test_a_batch_is_spread_over_the_devices(monkeypatch):
    together = threading.Barrier(6)

    def answer(library, request, *_):
        together.wait(600)
        return json.dumps({"status": "ok", "text": "", "result": json.loads(request)["options"]})

    monkeypatch.setattr(winnow._core, "resolve_device", lambda name: name)
    monkeypatch.setattr(winnow._core, "call", answer)
    with winnow.Judge(["cuda:0", "cuda:1", "cuda:2"]) as judge:
        devices = sorted(result.device for result in judge.batch([(PROBLEM, RIGHT)] * 6))
    assert devices == ["cuda:0", "cuda:0", "cuda:1", "cuda:1", "cuda:2", "cuda:2"]


@pytest.mark.parametrize(("in_a_loop", "expected"), [("faster", 2), ("tie", 2), ("slower", 1)])
def test_the_example_gives_nothing_for_speed_that_an_eager_program_loses(in_a_loop, expected):
    timing = {"outcome": "faster", "speedup": 2, "loop": {"outcome": in_a_loop}}
    result = winnow.Evaluation({"verdict": "correct", "timing": timing}, "")
    assert runpy.run_path(str(EXAMPLES / "reward.py"))["reward"](result) == expected


def test_a_failing_machine_raises_and_gives_no_reward(judge):
    with pytest.raises(winnow.InfrastructureError):
        judge.evaluate(PROBLEM, WRONG, device="cuda:99")
    example = runpy.run_path(str(EXAMPLES / "reward.py"))
    assert example["rewards"](judge, PROBLEM, [WRONG, BROKEN]) == [0, 0]
    assert example["rewards"](judge, PROBLEM + "1 / 0\n", [RIGHT]) == [None]
    assert example["reward"](judge.evaluate(PROBLEM, RIGHT, **ANY_CODE)) >= 1


def test_a_lost_worker_is_retried_and_closing_ends_everything():
    before = children()
    judge = winnow.Judge("cpu", trials=1, draws="own")
    assert judge.evaluate(PROBLEM, WRONG).verdict == "incorrect"
    (parent,) = children() - before
    os.kill(parent, signal.SIGKILL)
    assert judge.evaluate(PROBLEM, WRONG).verdict == "incorrect"

    call = running(judge, ANNOUNCES_AND_HANGS)
    judge.close()
    assert call.cancelled()
    assert children() == before
    with pytest.raises(winnow.UsageError, match="closed"):
        judge.evaluate(PROBLEM, WRONG)


def test_a_toolbox_serves_a_loop_of_ones_own(judge):
    tools = winnow.Toolbox(PROBLEM, judge=judge, tools="basic", **ANY_CODE)
    schemas = {schema["name"]: schema for schema in tools.schemas}
    assert "kernel_code" in schemas["run_correctness"]["parameters"]["properties"]

    wrong = tools.call("run_correctness", json.dumps({"kernel_code": WRONG}))
    assert (wrong.status, wrong.kernel_id, wrong.result.verdict) == ("failed", "k1", "incorrect")
    edits = [{"old": "a + b", "new": "a * 0.75 - b"}]
    fixed = tools.call("submit_kernel", {"kernel_id": "k1", "edits": edits})
    assert (fixed.ok, fixed.kernel_id, fixed.evaluation.verdict) == (True, "k2", "correct")

    other_episode = winnow.Toolbox(PROBLEM, judge=judge)
    mistakes = [
        other_episode.call("run_correctness", {"kernel_id": "k1"}),
        tools.call("tune_kernel"),
        tools.call("run_correctness", "{"),
        tools.call("run_correctness", "[]"),
        tools.call("run_correctness", "[" * 500 + "]" * 500),
    ]
    assert [result.status for result in mistakes] == ["bad_call"] * 5


@pytest.mark.gpu
def test_a_judge_works_after_cuda_has_started():
    code = (
        "import sys, torch, winnow; x = torch.ones(3, device='cuda');"
        "print(winnow.Judge('cuda').evaluate(*sys.argv[1:]).verdict, x.sum().item())"
    )
    files = [EXAMPLES / "masked_row_broadcast.py", EXAMPLES / "scripted/masked_row_broadcast/cuda_fast.py"]
    assert subprocess.check_output([sys.executable, "-c", code, *files], text=True) == "correct 3.0\n"
