"""winnow.compat.kernelbench, as scripts use it."""

import dataclasses
import inspect
import json
import os
import pickle
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch
import winnow
from corpus import slowed
from test_protocol import RELU, candidate
from winnow.compat.kernelbench import (
    KernelExecResult,
    eval_kernel_against_ref,
    get_torch_dtype_from_string,
)

# They share warm judges in the process.
pytestmark = pytest.mark.xdist_group("library")

RIGHT = candidate("return x.clamp(min=0)")
WRONG = candidate("return x.clone()")


def script(tmp_path, body, **variables):
    """Runs a user's script, which knows the three sources."""
    path = tmp_path / "script.py"
    path.write_text(f"RELU, RIGHT, WRONG = {(RELU, RIGHT, WRONG)!r}\n" + textwrap.dedent(body))
    environment = {**os.environ, **variables}
    done = subprocess.run(
        [sys.executable, path], capture_output=True, text=True, env=environment, timeout=400
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_arguments_are_kernelbenchs_in_its_order():
    parameters = inspect.signature(eval_kernel_against_ref).parameters.values()
    assert " ".join(p.name for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD) == (
        "original_model_src custom_model_src seed_num num_correct_trials num_perf_trials measure_performance "
        "timing_method verbose build_dir device backend precision check_for_excessive_speedup "
        "excessive_speedup_threshold"
    )


def test_times_are_milliseconds(device, tmp_path):
    result = eval_kernel_against_ref(
        RELU, RIGHT, 7, 2, 30, True, build_dir=tmp_path, device=torch.device(device), precision=torch.float32
    )
    assert result.compiled and result.correctness
    ours = result.metadata["winnow"]
    assert (ours["seed"], ours["timing"]["timer"]) == (7, "events" if device == "cuda" else "clock")
    assert result.runtime == pytest.approx(ours["timing"]["candidate_us"]["mean"] / 1000)
    assert result.ref_runtime == pytest.approx(ours["timing"]["reference_us"]["mean"] / 1000)
    for stats in (result.runtime_stats, result.ref_runtime_stats):
        assert list(stats) == ["mean", "std", "min", "max", "num_trials", "hardware", "device"]
        assert stats["min"] <= stats["mean"] <= stats["max"] and stats["num_trials"] >= 30
    assert result.metadata["correctness_trials"] == "({0} / {0})".format(ours["trials"]["total"])
    assert "excessive_speedup" not in result.metadata


def test_nothing_is_timed_unless_asked():
    result = eval_kernel_against_ref(RELU, RIGHT, device="cpu", precision=get_torch_dtype_from_string("bf16"))
    assert result.correctness and result.metadata["winnow"]["precision"] == "bfloat16"
    assert (result.runtime, result.ref_runtime, result.runtime_stats) == (-1, -1, {})


@pytest.mark.parametrize(
    ("kernel", "compiled", "key", "name"),
    [
        (WRONG, True, "correctness_issue", "wrong_output"),
        (candidate("raise ValueError('blockIdx')"), True, "runtime_error", "exception"),
        ("blockIdx.x lock (", False, "compilation_error", "syntax_error"),
        ("script.py", False, "compilation_error", "exception"),
        ("", False, "compilation_error", "no_model"),
        (None, False, "compilation_error", "no_model"),
        ("#" * (5 << 20), False, "compilation_error", "no_model"),
    ],
    ids=["wrong", "raises", "says lock", "looks like a path", "empty", "none", "huge"],
)
def test_a_rejection_has_the_key_that_scripts_look_for(kernel, compiled, key, name):
    result = eval_kernel_against_ref(RELU, kernel, measure_performance=True, device="cpu")
    assert (result.compiled, result.correctness, result.runtime) == (compiled, False, -1)
    assert result.metadata[key] and result.metadata[f"{key}_name"] == name


def test_a_syntax_error_names_its_line():
    result = eval_kernel_against_ref(RELU, "import torch\nx = (\n", device="cpu")
    assert result.metadata["compilation_error"].startswith("line 2: ")


def test_a_mismatch_on_the_problems_own_inputs_gives_its_size():
    result = eval_kernel_against_ref(RELU, candidate("return x + 0.25"), device="cpu")
    assert (result.metadata["max_difference"], result.metadata["avg_difference"]) == (["0.250000"],) * 2
    assert result.numerical_precision["max_abs_error"] == pytest.approx(0.25)
    assert "max_difference" not in eval_kernel_against_ref(RELU, WRONG, device="cpu").metadata


def test_an_excessive_speedup_and_a_source_kernel():
    slow = ("time.sleep(0.005)", "return x.relu()")
    source = RELU.replace("return x.relu()", "; ".join(slow))
    common = {"measure_performance": True, "device": "cpu", "source_backend": "triton"}
    result = eval_kernel_against_ref(source, RIGHT, source_kernel_src=candidate(*slow), **common)
    assert result.metadata["excessive_speedup"] == (result.ref_runtime / result.runtime > 10)
    assert result.source_runtime >= 5 and result.source_backend == "triton"
    assert result.speedup_vs_source == result.source_runtime / result.runtime

    result = eval_kernel_against_ref(slowed(RELU), RIGHT, source_kernel_src=WRONG, **common)
    assert result.correctness and result.speedup_vs_source == -1
    assert result.metadata["source_kernel_error_name"] == "wrong_output"


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("def (", {}, "original_model_src is at fault"),
        (None, {}, "source text"),
        (RELU, {"timing_method": "sundial"}, "cuda_event"),
        (RELU, {"custom_model_src": Path("kernel.py")}, "custom_model_src must be source text"),
        (RELU, {"check_for_excessive_speedup": RIGHT}, "by keyword"),
        (RELU, {"precision": torch.int8}, "precision"),
        (RELU, {"num_correct_trials": 0}, "trials"),
        (RELU, {"device": "tpu"}, "tpu"),
    ],
    ids=["problem", "no problem", "timer", "path", "PopcornBench's order", "precision", "trials", "device"],
)
def test_the_callers_mistakes_are_raised(source, options, cause):
    with pytest.raises(winnow.UsageError, match=cause):
        eval_kernel_against_ref(source, **{"custom_model_src": RIGHT, "device": "cpu", **options})


def test_a_failing_machine_gives_no_verdict():
    hungry = RELU.replace("return x.relu()", "raise MemoryError")
    with pytest.warns(RuntimeWarning, match="out of memory"):
        assert eval_kernel_against_ref(hungry, RIGHT, device="cpu") is None


def test_a_result_acts_like_a_pydantic_model():
    result = KernelExecResult(compiled=True, metadata={"error": "late", "winnow": {}})
    assert result.model_dump() == result.dict() == dict(result) == dataclasses.asdict(result)
    assert result.model_dump(include={"runtime", "compiled"}, exclude={"compiled"}) == {"runtime": -1}
    assert "source_backend" not in json.loads(result.model_dump_json(indent=2, exclude_none=True))
    assert KernelExecResult.model_validate_json(result.json()) == pickle.loads(pickle.dumps(result)) == result
    assert KernelExecResult.model_validate({"sample_id": 0, "runtime": 2.0}).runtime == 2
    assert result.model_copy(update={"runtime": 3.0}).runtime == 3 and result.runtime == -1
    assert str(result).startswith("compiled=True correctness=False metadata={'error': 'late'} runtime=-1.0")
    assert KernelExecResult().metadata == {}


def test_pools_and_an_installed_kernelbench(tmp_path):
    """The user's own package stays theirs, and the parent's workers outlive the pools that it terminates."""
    (tmp_path / "kernelbench").mkdir()
    (tmp_path / "kernelbench/__init__.py").write_text("OWNER = 'user'")
    (tmp_path / "scratch").mkdir()
    seen = script(
        tmp_path,
        """
        import gc, json, multiprocessing, sys
        from winnow.compat.kernelbench import eval_kernel_against_ref

        def judge(kernel):
            gc.collect()
            return eval_kernel_against_ref(RELU, kernel, device="cpu")

        if __name__ == "__main__":
            seen = {"verdicts": [judge(RIGHT).correctness]}
            seen["loaded"] = [name for name in sys.modules if name.startswith(("kernelbench", "torch"))]
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    seen["verdicts"] += [result.correctness for result in pool.map(judge, [RIGHT, WRONG])]
            seen["verdicts"].append(judge(WRONG).correctness)
            import kernelbench
            print(json.dumps({**seen, "owner": kernelbench.OWNER}))
        """,
        TMPDIR=str(tmp_path / "scratch"),
    )
    assert seen == {"verdicts": [True, True, False, True, False, False], "loaded": [], "owner": "user"}
