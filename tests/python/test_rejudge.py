"""winnow rejudge, on run folders as KernelBench and PopcornBench write them."""

import json
import os
import signal
import subprocess
import sys

import pytest
from corpus import slowed
from test_protocol import candidate, problem

RELU = slowed(problem("return x.relu()"))
RIGHT = candidate("return x.clamp(min=0)")
WRONG = candidate("return x.clone()")


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content) if isinstance(content, dict) else content
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def kernel(problem_id, sample_id=0):
    return f"level_1_problem_{problem_id}_sample_{sample_id}_kernel.py"


def earlier(sample_id, correct, **metadata):
    return {"sample_id": sample_id, "compiled": True, "correctness": correct, "metadata": metadata}


@pytest.fixture
def rejudge(cli, tmp_path):
    write(
        tmp_path / "suite/KernelBench/level1",
        {"1_ReLU.py": RELU, "2_Broken.py": "def (", "10_Other.py": RELU},
    )
    return lambda *words, run="run": cli("rejudge", run, "--suite", "suite", "--device", "cpu", *words)


def test_a_kernelbench_run(rejudge, tmp_path):
    run = tmp_path / "run é"
    theirs = {
        "1": [
            earlier(0, True, ratio=float("nan")),
            earlier(1, True),
            earlier(2, False, error="Evaluation timed out \ud83d"),
            earlier(3, False),
            earlier(4, True),
        ],
        "10": {"compiled": False, "correctness": False},
        "note": "by hand",
    }
    files = {
        kernel(1, 0): RIGHT,
        kernel(1, 1): WRONG,
        kernel(1, 2): f"Here it is:\n```python\n{RIGHT}```\n".replace("\n", "\r\n").encode("utf-16"),
        kernel(1, 3): "",
        kernel(1, 5): b"\xff\xfe\x00",
        kernel(2): RIGHT,
        kernel(3): RIGHT,
        "kernel copy.py": RIGHT,
        "eval_results.json": json.dumps(theirs).encode("utf-8-sig"),
    }
    write(run, files)
    os.mkfifo(run / kernel(1, 6))
    before = (run / "eval_results.json").read_bytes()

    done = rejudge("--json", run=run)
    assert done.status == 2
    assert (run / "eval_results.json").read_bytes() == before
    now_wrong, now_right = done.json["changed"]
    assert [now_wrong[key] for key in ("file", "was", "now", "code")] == [
        kernel(1, 1),
        "correct",
        "incorrect",
        "wrong_output",
    ]
    assert (now_right["sample_id"], now_right["now"]) == (2, "correct") and "timed out" in now_right["reason"]
    left = {entry["file"]: entry["reason"] for entry in done.json["not_judged"]}
    causes = {kernel(1, 4): "missing", kernel(1, 5): "UTF-16", kernel(1, 6): "not a file"}
    causes |= {kernel(2): "does not load", kernel(3): "no problem 3"}
    assert left.keys() == causes.keys() and all(causes[name] in left[name] for name in left), left
    assert len(done.json["warnings"]) == 2 and "kernel copy.py" in done.json["warnings"][0]
    counts = {"samples": 10, "correct": 2, "no_kernel": 1, "compared": 5, "were_correct": 2, "restored": 0}
    assert done.json["counts"] == counts

    ours = json.loads((run / "winnow/eval_results.json").read_text())
    assert {id: [(s["sample_id"], s["compiled"], s["correctness"]) for s in ours[id]] for id in ours} == {
        "1": [(0, True, True), (1, True, False), (2, True, True), (3, False, False)],
        "10": [(0, False, False)],
    }
    right, wrong = ours["1"][:2]
    timing = right["metadata"]["winnow"]["timing"]
    assert right["runtime"] == right["runtime_stats"]["mean"] == timing["candidate_us"]["mean"] / 1000
    assert (wrong["runtime"], wrong["runtime_stats"]) == (-1, {})
    baseline = json.loads((run / "winnow/baseline_time.json").read_text())["level1"]
    means = {"1_ReLU.py": right["ref_runtime"], "2_Broken.py": -1, "10_Other.py": -1}
    assert {name: stats["mean"] for name, stats in baseline.items()} == means

    # Only what has changed is judged again.
    write(run, {kernel(1, 0): WRONG})
    (run / "winnow/verdicts" / kernel(1, 3)).with_suffix(".json").write_text("{")
    path = (run / "winnow/verdicts" / kernel(1, 2)).with_suffix(".json")
    saved = json.loads(path.read_text())
    del saved["evaluation"]["timing"]["definition"]  # As the first release saved it.
    path.write_text(json.dumps(saved))
    text = rejudge(run=run).out
    assert f"{kernel(1, 0)}: correct -> incorrect [wrong_output]" in text
    assert "1 of 10 samples are correct" in text and "earlier rejudging: 1" in text
    assert json.loads(path.read_text())["evaluation"]["timing"]["definition"] == "device_time"


def test_a_popcornbench_sweep(rejudge, tmp_path):
    """Each variant has its own problem 1, and the run's precision holds."""
    negation = slowed(problem("return -x"))
    write(tmp_path / "pb/KernelBench/level1", {"original/1_ReLU.py": RELU, "popcorn/1_Neg.py": negation})

    def trajectory(name, result, precision="fp32"):
        return {"problem_name": name, "precision": precision, "final_result": result, "turns": [{"a": []}]}

    passed = {"compiled": True, "correctness": True, "memory_stats": {"memory_ratio": float("inf")}}
    files = {
        "sweep_config.json": {},
        "original/a/level_1_problem_1_kernel.py": RIGHT,
        "original/a/level_1_problem_1_trajectory.json": trajectory("1_ReLU.py", passed, "bf16"),
        "popcorn/a/level_1_problem_1_kernel.py": RIGHT,
        "popcorn/a/level_1_problem_1_trajectory.json": trajectory("1_Neg.py", passed),
        "popcorn/b/level_1_problem_1_trajectory.json": trajectory("1_Neg.py", None),
        "popcorn/c/level_1_problem_1_kernel.py": candidate("return x.neg()"),
        "popcorn/c/level_1_problem_1_trajectory.json": '{"problem_name": "1_N',
    }
    write(tmp_path / "run", files)
    assert "has no variant 'popcorn'" in rejudge(run="run/popcorn/a").err
    (tmp_path / "suite").rename(tmp_path / "other")
    (tmp_path / "pb").rename(tmp_path / "suite")
    assert "written for 1_Neg.py" in rejudge("--variant", "original", run="run/popcorn/a").err

    done = rejudge("--json", "--out", "out", "--protocol", "kernelbench")
    assert done.status == 0
    assert [change["file"] for change in done.json["changed"]] == ["popcorn/a/level_1_problem_1_kernel.py"]
    assert "not valid JSON" in done.json["warnings"][0]
    folders = ["original/a", "popcorn/a", "popcorn/b", "popcorn/c"]
    assert done.json["results"] == [f"out/{folder}/level_1/eval_results.json" for folder in folders]
    results = [json.loads((tmp_path / path).read_text())["1"][0] for path in done.json["results"]]
    assert [result["correctness"] for result in results] == [True, False, False, True]
    assert results[0]["metadata"]["winnow"]["precision"] == "bfloat16"
    assert results[0]["metadata"]["winnow"]["kernelbench"]["correctness"]


def test_a_failing_machine_is_not_a_changed_verdict(rejudge, tmp_path):
    write(tmp_path, {"suite/KernelBench/level1/1_ReLU.py": problem("raise MemoryError")})
    files = {kernel(1): RIGHT, kernel(10): RIGHT, "generation_config.yaml": "level: 1\nprecision: 'fp16'\n"}
    write(tmp_path / "run", {**files, "eval_results.json": {"1": [earlier(0, True)]}})
    done = rejudge("--json", "--jobs", 2)
    assert (done.status, done.json["changed"], done.json["not_judged"][0]["fault"]) == (3, [], "machine")
    results = json.loads((tmp_path / "run/winnow/eval_results.json").read_text())
    assert list(results) == ["10"] and results["10"][0]["metadata"]["winnow"]["precision"] == "float16"


def test_it_goes_on_after_an_interruption(rejudge, tmp_path):
    write(tmp_path / "run", {kernel(1, 0): WRONG, kernel(1, 1): candidate("time.sleep(600)")})
    words = ["rejudge", "run", "--suite", "suite", "--device", "cpu", "--jobs", "1"]
    command = [sys.executable, "-m", "winnow", *words]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline() == f"[1/2] {kernel(1)}: incorrect\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert not (tmp_path / "run/winnow/eval_results.json").exists()
    assert len(list((tmp_path / "run/winnow/verdicts").iterdir())) == 1

    (tmp_path / "run" / kernel(1, 1)).unlink()
    done = rejudge("--json")
    assert (done.status, done.json["counts"]["restored"], done.err) == (0, 1, "")


@pytest.mark.parametrize(
    ("run", "words", "cause"),
    [
        ("nowhere", [], "cannot read nowhere"),
        ("suite", [], "holds no kernels"),
        ("run", ["--out", "run/."], "--out must not be"),
        ("run", ["--out", "other"], "was not written by winnow rejudge"),
        ("run", ["--out", f"run/{kernel(1)}"], "cannot write to"),
        ("run", ["--jobs", "0"], "--jobs"),
        ("run", ["--variant", "popcorn"], "no variant 'popcorn'"),
    ],
)
def test_bad_usage_changes_nothing(rejudge, tmp_path, run, words, cause):
    write(tmp_path, {f"run/{kernel(1)}": RIGHT, "other/eval_results.json": {"1": [earlier(0, True)]}})
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    done = rejudge("--json", *words, run=run)
    assert done.status == 2 and cause in done.json["error"]["message"]
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


@pytest.mark.gpu
def test_kernels_share_a_gpu(cli, tmp_path):
    write(tmp_path, {"suite/KernelBench/level1/1_ReLU.py": RELU})
    theirs = {"1": [earlier(0, True), earlier(1, True)]}
    write(tmp_path / "run", {kernel(1, 0): RIGHT, kernel(1, 1): WRONG, "eval_results.json": theirs})
    done = cli("rejudge", "run", "--suite", "suite", "--json", "--jobs", 2)
    assert (done.status, [change["sample_id"] for change in done.json["changed"]]) == (0, [1])
    right = json.loads((tmp_path / "run/winnow/eval_results.json").read_text())["1"][0]
    assert right["metadata"]["device"] == "cuda:0" and right["runtime"] > 0
