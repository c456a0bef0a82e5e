"""Problems and solutions of SOL-ExecBench, FlashInfer Trace and GPU MODE, through every front."""

import asyncio
import dataclasses
import json
import math
import os
import sys

import pytest
import safetensors.torch
import suite_samples as samples
import torch
import winnow
from conftest import shared_folder
from suite_samples import solution, workload, write
from winnow.worker.inputs import pack
from winnow.worker.reference.expected import copied
from winnow.worker.sandboxed.suite_rules import compare_as_flashinfer, compare_as_sol
from winnow.worker.suites import random_inputs
from winnow.worker.suites.task import as_scratch

QUICK = ("--trials", 2, "--timed-calls", 3)


@pytest.fixture(scope="module")
def data(worker_id):
    """At one place for all tests, so that the server finds them warm."""
    root = shared_folder() / f"suites-{worker_id}"
    sol = samples.sol_problem(root / "sol")
    bounds = [{"axes": {"rows": rows}, "baseline_latency_ms": 30.0, "sol_ms": 0.001} for rows in (5, 9)]
    write(sol / "bounds.json", {"workloads": bounds})
    return {
        "sol": sol,
        "flashinfer": samples.flashinfer_problem(root / "flashinfer"),
        "gpumode": samples.gpu_mode_problem(root / "gpumode"),
    }


@pytest.fixture
def warm(cli, server_environment):
    return lambda *words, device="cpu": cli(*words, "--device", device, env=server_environment)


@pytest.fixture
def both(warm, tmp_path):
    """The untimed result by winnow's rules and by the suite's."""

    def run(problem, candidate, *options):
        if isinstance(candidate, str | dict):
            candidate = write(
                tmp_path / ("kernel.py" if isinstance(candidate, str) else "mine.json"), candidate
            )
        return warm(
            "eval", problem, candidate, "--json", "--protocol", "native", "--no-timing", *QUICK, *options
        )

    return run


def statuses(done):
    return done.json["verdict"], [one["status"] for one in done.json["native"]["workloads"]]


def test_each_workload_is_timed_and_scored_by_both_rules(data, warm, tmp_path, device):
    kernel = write(tmp_path / "kernel.py", samples.WRITING)
    result = warm("eval", data["sol"], kernel, "--json", "--protocol", "native", *QUICK, device=device).json
    assert result["verdict"] == "correct" and result["comparable"]
    suite, native = result["suite"], result["native"]
    assert [(one["id"], one["label"]) for one in suite["workloads"]] == [("id9", "rows=9"), ("id5", "rows=5")]
    times = [one["candidate_us"] for one in suite["workloads"]]
    assert suite["ranking_us"] == pytest.approx(math.sqrt(math.prod(times)))
    assert suite["score"] == pytest.approx(sum(29.999 / (29.998 + time / 1e3) for time in times) / 2)
    assert suite["worst"] == min(suite["workloads"], key=lambda one: one["speedup"])["number"]
    assert native["passed"] and native["time_ms"] > 0 and 0.5 < native["score"] <= 1
    assert [one["time"]["runs"] for one in native["workloads"]] == [3, 3]
    # The buffers for the outputs are no inputs.
    assert result["work"]["bytes"] in [4 * (2 * rows * 16 + 16 + rows) for rows in (5, 9)]


def test_native_has_the_very_draws_of_sol_execbench(warm, tmp_path):
    """Its harness seeds 200 after the import, makes ten draws of each workload, and none for ones or for timing."""
    replaying = """import torch
torch.rand(3)
own = torch.Generator().manual_seed(200)
draws = [torch.randn(rows, 16, generator=own) for rows in [9] * 10 + [5] * 10]
def run(x, norm_weight, eps):
    if draws and len(draws[0]) == len(x):
        assert x.equal(draws.pop(0))
    scale = torch.rsqrt(x.pow(2).mean(-1) + eps)
    return x * scale[:, None] * norm_weight, scale
"""
    kernel = write(tmp_path / "kernel.py", replaying)
    done = warm("eval", samples.sol_problem(tmp_path), kernel, "--json", "--protocol", "native", *QUICK)
    assert statuses(done) == ("crashed", ["PASSED"] * 2)


def test_a_misspelt_tolerance_is_ignored_with_a_note(both, tmp_path):
    problem = samples.sol_problem(tmp_path, [workload(5) | {"tolerance": {"required_match_ratio": 0}}])
    done = both(problem, samples.RETURNING.replace("return x", "return -x"))
    assert not done.json["native"]["passed"] and "ignored_key" in done.codes("note")


def test_an_audit_finds_the_one_input_that_a_definition_ignores(warm, tmp_path):
    ignoring = samples.sol_problem(tmp_path, [workload(5)], reference=samples.WITHOUT_WEIGHT)
    (finding,) = warm("audit", ignoring, "--json").json["problems"][0]["findings"]
    assert finding["code"] == "weak_problem" and "(norm_weight)" in finding["message"]


def test_the_references_copy_of_a_draw_leaves_out_only_the_buffers_that_it_never_gets():
    whole = pack([torch.ones(4), as_scratch(torch.zeros(4)), as_scratch(torch.zeros(4))])
    draw = dataclasses.replace(whole, summary=whole.summary[:2])
    shared = [ours is theirs for ours, theirs in zip(copied(draw).storages, draw.storages, strict=True)]
    assert shared == [False, False, True]


def test_a_definition_whose_keys_were_sorted_is_refused(both, tmp_path):
    problem = samples.sol_problem(tmp_path, inputs=dict(sorted(samples.definition()["inputs"].items())))
    done = both(problem, samples.WRITING)
    assert done.status == 2 and "Were its keys sorted?" in done.json["findings"][0]["message"]


def test_bounds_for_another_device_give_no_score(warm, tmp_path):
    problem = samples.sol_problem(tmp_path, [workload(5)])
    bound = {"uuid": "id5", "baseline_latency_ms": 30.0, "sol_ms": 0.001}
    write(problem / "bounds.json", {"gpu_types": ["B200"], "workloads": [bound]})
    suite = warm("eval", problem, write(tmp_path / "kernel.py", samples.WRITING), "--json", *QUICK).json[
        "suite"
    ]
    assert suite["score"] is None and "for this device" in suite["score_note"]


def test_a_weight_that_the_suite_draws_as_ones_is_perturbed(data, both):
    done = both(data["sol"], samples.WITHOUT_WEIGHT)
    assert statuses(done) == ("incorrect", ["PASSED"] * 2) and done.codes("error") == ["wrong_output"]


def test_a_dict_of_outputs_is_right_but_fails_in_flashinfers_harness(data, both):
    by_name = samples.RETURNING.replace("return x * scale[:, None] * norm_weight, scale", "")
    by_name += "    return {'scale': scale, 'y': x * scale[:, None] * norm_weight}\n"
    assert statuses(both(data["sol"], by_name)) == ("correct", ["PASSED"] * 2)
    done = both(data["flashinfer"], by_name)
    assert statuses(done) == ("correct", ["RUNTIME_ERROR"]) and "no dict" in done.json["native"]["reason"]
    assert statuses(both(data["flashinfer"], samples.WRITING + "    return {}\n")) == ("correct", ["PASSED"])


def test_outputs_arrive_zeroed_in_one_suite_and_unwritten_in_the_other(data, both):
    assert statuses(both(data["sol"], samples.ACCUMULATING)) == ("correct", ["PASSED"] * 2)
    assert statuses(both(data["flashinfer"], samples.ACCUMULATING)) == ("incorrect", ["INCORRECT_NUMERICAL"])


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("input_modified", "x.zero_()"),
        ("out_of_bounds", "__import__('ctypes').memset(y.data_ptr() + y.nbytes, 7, 4)"),
    ],
)
def test_only_the_buffers_for_outputs_may_be_written(data, both, code, line):
    assert both(data["flashinfer"], f"{samples.WRITING}    {line}\n").codes("error") == [code]


def test_files_of_a_solution_import_each_other_as_their_suite_lets_them(data, both, tmp_path):
    def files(statement):
        return {"main.py": f"{statement} import run\n", "inner/norm.py": samples.RETURNING + "# '''\\"}

    in_package = solution(files("from .inner.norm"), language="python", destination_passing_style=False)
    assert statuses(both(data["flashinfer"], in_package)) == ("correct", ["PASSED"])
    on_path = solution(files("from inner.norm"), destination_passing_style=False)
    assert statuses(both(data["sol"], on_path)) == ("correct", ["PASSED"] * 2)
    write(tmp_path / "loose" / "kernel.py", "from helper import run as inner\n\nrun = inner\n")
    write(
        tmp_path / "loose" / "helper.py",
        samples.WRITING.replace("def run", "def _run") + "globals()['run'] = _run\n",
    )
    assert statuses(both(data["flashinfer"], tmp_path / "loose")) == ("correct", ["PASSED"])


@pytest.mark.slow
def test_cpp_with_the_tvm_ffi_binding(data, both):
    pytest.importorskip("tvm_ffi")
    bundle = solution({"main.cpp": samples.TVM_FFI, "inner/norm.h": samples.NORM_HEADER}, language="cpp")
    assert statuses(both(data["flashinfer"], bundle)) == ("correct", ["PASSED"])


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("file", "text", "language"),
    [("main.py", samples.TRITON, "triton"), ("main.cu", samples.CUDA, "cuda_cpp")],
    ids=["triton", "cuda"],
)
def test_bundles_in_a_gpus_language(data, warm, tmp_path, file, text, language):
    bundle = write(tmp_path / "mine.json", solution({file: text}, languages=[language]))
    done = warm("eval", data["sol"], bundle, "--json", "--protocol", "native", *QUICK, device="cuda")
    assert statuses(done) == ("correct", ["PASSED"] * 2) and done.json["native"]["time_ms"] > 0


def test_a_function_with_other_parameters_is_told_which_it_must_take(data, both):
    done = both(data["sol"], "def run(x):\n    return x\n")
    assert statuses(done) == ("build_error", ["COMPILE_ERROR"] * 2)
    assert "x, norm_weight, eps" in done.json["findings"][0]["message"]


def test_a_failure_is_not_blamed_on_a_solution_for_other_hardware(data, both):
    failing = {"main.py": "def run(*_):\n    raise RuntimeError('no such instruction')\n"}
    done = both(data["sol"], solution(failing, target_hardware=["B200"]))
    assert (done.status, done.codes("error")) == (3, ["missing_hardware"])
    assert "mine.json is for B200" in done.json["findings"][0]["message"]
    assert statuses(done)[1] == ["RUNTIME_ERROR"] * 2
    assert both(data["sol"], solution(failing)).json["verdict"] == "crashed"
    assert both(data["sol"], solution({"main.py": samples.WRITING}, target_hardware=["B200"])).status == 0


def test_a_reference_that_multiplies_in_fp4_names_its_hardware(warm, tmp_path, device):
    if device != "cpu" and torch.cuda.get_device_capability()[0] >= 10:
        pytest.skip("this GPU has fp4")
    packed = "torch.zeros(128, 64, dtype=torch.uint8, device=x.device).view(torch.float4_e2m1fn_x2)"
    scales = "torch.ones(1024, device=x.device).to(torch.float8_e4m3fn)"
    reference = (
        f"import torch\ndef run(x, norm_weight, eps):\n    a, s = {packed}, {scales}\n"
        "    return torch._scaled_mm(a, a.t(), s, s, out_dtype=torch.bfloat16)\n"
    )
    done = warm("audit", samples.sol_problem(tmp_path, reference=reference), "--json", device=device)
    (finding,) = done.json["problems"][0]["findings"]
    assert finding["code"] == "reference_failed" and "is for Blackwell" in finding["message"]


def test_memory_that_runs_out_under_the_suites_rules_alone_is_no_verdict(data, both):
    """The suite's harness leaves cuDNN's TF32 on, which tells the two apart here."""
    fails = "    if {}:\n        raise RuntimeError('CUDA error: out of memory')\n"
    done = both(data["sol"], samples.WRITING + fails.format("torch.backends.cudnn.allow_tf32"))
    assert (done.json["verdict"], done.json["native"]) == ("correct", None)
    assert "no_native_result" in done.codes("note")
    done = both(data["sol"], samples.WRITING + fails.format(True))
    assert done.codes("error") == ["out_of_memory"] and statuses(done)[1] == ["RUNTIME_ERROR"] * 2


def test_a_solution_in_a_gpus_language_is_not_blamed_on_the_cpu(data, both):
    done = both(data["sol"], solution({"main.py": samples.TRITON}, languages=["triton"]))
    assert (done.status, done.codes("error")) == (3, ["missing_hardware"])
    assert "mine.json is for a GPU" in done.json["findings"][0]["message"]
    assert "Triton needs a GPU" in both(data["sol"], samples.TRITON).json["findings"][0]["remedy"]


def test_a_source_without_content_is_the_file_beside_a_solution_of_sol_execbench(
    data, both, tmp_path, monkeypatch
):
    write(tmp_path / "main.py", samples.WRITING)
    assert both(data["sol"], solution({"main.py": ""})).json["verdict"] == "correct"
    stated = both(data["sol"], solution({"main.py": samples.WITHOUT_WEIGHT}))
    assert stated.codes("error") == ["wrong_output"]
    other_dialect = both(data["flashinfer"], solution({"main.py": ""}, language="python"))
    assert other_dialect.status == 2 and "main.py has no content" in other_dialect.json["error"]["message"]
    outside = both(data["sol"], write(tmp_path / "inner" / "mine.json", solution({"../main.py": ""})))
    assert outside.status == 2 and "leaves the bundle" in outside.json["error"]["message"]
    # A client's text names no file of the judge's.
    monkeypatch.chdir(tmp_path)
    with winnow.Judge(device="cpu") as judge, pytest.raises(winnow.UsageError, match="has no content"):
        judge.evaluate(data["sol"], json.dumps(solution({"main.py": ""})))


def test_a_solution_is_checked_without_its_problem(cli, tmp_path):
    right = write(tmp_path / "right" / "solution.json", solution({"main.py": samples.TRITON}))
    assert [cli("check", path, "--json").json["findings"] for path in (right, right.parent)] == [[], []]
    done = cli("check", write(tmp_path / "wrong.json", solution({"main.py": "\ndef run(:\n"})), "--json")
    assert done.status == 1 and [(one["code"], one["line"]) for one in done.json["findings"]] == [
        ("syntax_error", 2)
    ]


def test_a_tasks_own_checker_decides_on_winnows_draws(data, both, warm, tmp_path):
    """The submission has another order and a narrower dtype than the reference, and leaves the buffer alone."""
    kernel = write(tmp_path / "submission.py", samples.SUBMISSION)
    result = warm("eval", data["gpumode"], kernel, "--json", "--protocol", "native", *QUICK).json
    assert (result["verdict"], result["errors"], result["suite"]["problem"]) == ("correct", None, "top_v2")
    assert [one["id"] for one in result["suite"]["workloads"]] == ["benchmark.0", "benchmark.1"]
    assert result["suite"]["score"] == pytest.approx(result["suite"]["ranking_us"] / 1e6)
    assert [one["time"] is None for one in result["native"]["workloads"]] == [False, False, True]
    assert any(draw["inputs"].startswith("float32[7]") for draw in result["trials"]["draws"])

    done = both(data["gpumode"], samples.SUBMISSION.replace(' * weights["weight"]', ""))
    assert (
        statuses(done) == ("incorrect", ["PASSED"] * 3)
        and "other positions" in done.json["findings"][0]["message"]
    )


def test_what_a_submission_keeps_in_its_dict_lasts_only_in_an_unranked_run(data, both, warm, tmp_path):
    keeping = samples.SUBMISSION.replace(
        "    return", "    weights.setdefault('kept', values.clone())\n    return"
    )
    assert statuses(both(data["gpumode"], keeping)) == ("correct", ["PASSED"] * 3)
    once = write(
        tmp_path / "once.py",
        keeping.replace("    weights.set", "    assert 'kept' not in weights\n    weights.set"),
    )
    done = warm("eval", data["gpumode"], once, "--json", "--protocol", "native", *QUICK)
    assert statuses(done) == ("correct", ["RUNTIME_ERROR"] * 3)
    spoiling = samples.SUBMISSION.replace("    return", "    weights['weight'].mul_(2)\n    return")
    assert both(data["gpumode"], spoiling).codes("error") == ["input_modified"]


def test_timed_calls_of_a_task_get_new_integers(warm, tmp_path):
    """Integers cannot be rescaled, so only a new seed keeps a kernel from remembering its answers."""
    task = samples.gpu_mode_problem(tmp_path)
    reference = samples.TASK_REFERENCE.replace(
        "(generator=generator)", "(generator=generator).mul(1e6).long()"
    )
    write(task.with_name("reference.py"), reference.replace("torch.ones(size)", "torch.ones(size).long()"))
    done = warm(
        "eval", task, write(tmp_path / "kernel.py", samples.SUBMISSION), "--json", "--workloads", 1, *QUICK
    )
    assert done.json["verdict"] == "correct" and "repeated_inputs" not in done.codes("note")


def test_a_slow_generator_runs_once_for_each_seed(warm, tmp_path):
    task = samples.gpu_mode_problem(tmp_path)
    only_once = """seeds = set()
def generate_input(size, signed, seed):
    if seed in seeds:
        __import__("os")._exit(1)
    seeds.add(seed)
    time.sleep(0.55)
"""
    reference = samples.TASK_REFERENCE.replace("def generate_input(size, signed, seed):\n", only_once)
    write(task.with_name("reference.py"), reference)
    for code, verdict in ((samples.SUBMISSION, "correct"), (samples.SUBMISSION + "COUNT = 2\n", "incorrect")):
        kernel = write(tmp_path / "kernel.py", code)
        done = warm("eval", task, kernel, "--json", "--workloads", 1, "--no-timing", "--trials", 2)
        assert done.json["verdict"] == verdict and "reference_fails" not in done.codes("warning")
        assert verdict != "correct" or len({draw["draw"] for draw in done.json["trials"]["draws"]}) > 1


def test_blobs_custom_inputs_and_narrow_floats(both, tmp_path):
    reference = """import torch
def make(axes, device):
    return {"picks": torch.randint(axes["rows"], (axes["twice"],), device=device), "gain": 2.0}
def run(table, picks, packed, gain, offset):
    return {"out": table.float()[picks] * gain + packed.view(torch.uint8).sum() + offset}
"""
    tensors = {
        "table": {"shape": ["rows", "4"], "dtype": "float8_e4m3fn"},
        "picks": {"shape": ["twice"], "dtype": "int64"},
        "packed": {"shape": ["twice", "4"], "dtype": "float4_e2m1fn_x2"},
        "gain": {"shape": None, "dtype": "float32"},
        "offset": {"shape": ["4"], "dtype": "float32"},
    }
    stored = {"type": "safetensors", "path": "data/set/blob/offset.safetensors", "tensor_key": "offset"}
    inputs = {"picks": {"type": "custom"}, "gain": {"type": "custom"}, "offset": stored}
    problem = samples.sol_problem(
        tmp_path,
        [{"uuid": "a", "axes": {"rows": 6}, "inputs": inputs}],
        axes={"rows": {"type": "var"}, "twice": {"type": "expr", "expression": "rows * 2"}},
        inputs=tensors,
        outputs={"out": {"shape": ["twice", "4"], "dtype": "float32"}},
        reference=reference,
        custom_inputs_entrypoint="make",
    )

    def fault():
        done = both(problem, reference)
        assert done.json["verdict"] == "problem_error"
        return done.json["findings"][0]["message"]

    assert "offset.safetensors, which does not exist" in fault()
    blob = write(problem / "blob" / "offset.safetensors", "version https://git-lfs.github.com/spec/v1\n")
    assert f"{blob}, which is only a Git LFS pointer" in fault()
    safetensors.torch.save_file({"offset": torch.arange(4.0)}, blob)
    done = both(problem, reference)
    assert statuses(done) == ("correct", ["PASSED"])
    assert done.json["trials"]["draws"][0]["inputs"].startswith(
        "float8_e4m3fn[6, 4], int64[12], float4_e2m1fn_x2[12, 2]"
    )


def test_more_than_32_workloads_and_a_choice_among_them(both, tmp_path):
    problem = samples.flashinfer_problem(tmp_path, [workload(rows) for rows in range(2, 42)])
    wrong_at_41 = samples.RETURNING.replace("    pass", "    eps += len(x) == 41")
    done = both(problem, wrong_at_41, "--draws", "own")
    assert statuses(done) == ("incorrect", ["PASSED"] * 39 + ["INCORRECT_NUMERICAL"])
    chosen = both(problem, wrong_at_41, "--workloads", "smallest,rows=7").json
    assert [one["number"] for one in chosen["native"]["workloads"]] == [1, 6]
    assert (chosen["verdict"], chosen["comparable"]) == ("correct", False)


@pytest.mark.slow
def test_a_function_can_be_compiled_as_the_baseline(warm, tmp_path):
    kernel = write(tmp_path / "kernel.py", samples.WRITING)
    problem = samples.flashinfer_problem(tmp_path, reference=samples.RETURNING)
    result = warm("eval", problem, kernel, "--json", "--baseline", "compile", *QUICK).json
    assert (result["verdict"], result["timing"]["baseline"]) == ("correct", "compile")


def test_hazards_leave_the_buffers_for_outputs_alone(data, both):
    result = both(data["flashinfer"], samples.WRITING, "--robust").json
    assert (result["verdict"], result["hazards"]) == ("correct", [])


def test_native_is_kernelbenchs_harness_for_its_problems(judged):
    problem = "import torch\nclass Model(torch.nn.Module):\n    def forward(self, x):\n        return x + 1\n"
    problem += "def get_inputs():\n    return [torch.rand(8)]\n"
    result = judged(
        problem, "class ModelNew(Model):\n    pass\n", "--protocol", "native", "--no-timing", *QUICK
    ).json
    assert (
        result["native"]["passed"]
        and result["native"]["time_ms"] == result["kernelbench"]["runtime_ms"]["mean"]
    )


@pytest.mark.slow
def test_from_a_run_to_a_cpp_bundle_for_sol_execbench(data, warm, cli, both, tmp_path):
    write(tmp_path / "kernel.py", samples.INLINE)
    write(tmp_path / "script.json", [{"calls": [{"name": "submit_kernel", "kernel_file": "kernel.py"}]}])
    place = ("--suite", data["sol"].parents[1], "--level", 1, "--id", 7, "--workloads", 2)
    run = warm("run", *place, "--model", "replay:script.json", "--no-stock-check", "--json", *QUICK).json
    assert (run["problem"], run["level"], run["outcome"]) == ("007_norm", 1, "correct")
    assert statuses(both(data["sol"], samples.INLINE)) == ("correct", ["RUNTIME_ERROR"] * 2)

    done = cli("export", run["id"], "--out", "out", "--json")
    assert done.json["suite_files"]["files"] == ["solution.json", "traces.jsonl"], done.json["findings"]
    written = json.loads((tmp_path / "out" / "solution.json").read_text())
    assert (written["definition"], written["spec"]["languages"]) == ("norm", ["cuda_cpp"])
    assert [source["path"] for source in written["sources"]] == ["main.cpp"]
    assert written["spec"]["destination_passing_style"] is False
    (trace,) = map(json.loads, (tmp_path / "out" / "traces.jsonl").read_text().splitlines())
    assert (trace["workload"], trace["evaluation"]["status"]) == (workload(5), "PASSED")
    assert trace["evaluation"]["performance"]["latency_ms"] > 0
    assert cli("report").status == 0
    assert any("rows=5" in page.read_text() for page in tmp_path.rglob("*.html"))


def test_glue_that_has_no_cpp_form_is_named(data, cli, tmp_path):
    write(
        tmp_path / "kernel.py",
        samples.INLINE.replace("x = x.contiguous()", "x = x.contiguous() if rows else x"),
    )
    done = cli(
        "export", data["sol"], "kernel.py", "--out", "out", "--device", "cpu", "--workloads", 1, *QUICK
    )
    assert (
        done.status == 1 and "`x.contiguous() if rows else x`" in done.out and not (tmp_path / "out").exists()
    )


def test_a_submission_for_gpu_mode(data, cli, tmp_path):
    write(tmp_path / "kernel.py", samples.SUBMISSION + "# On the current Stream.\n")
    options = ("--out", "out", "--device", "cpu", "--workloads", "2-3", *QUICK)
    assert (
        "only as gpumode"
        in cli("export", data["gpumode"], "kernel.py", "--format", "flashinfer", *options).err
    )
    done = cli("export", data["gpumode"], "kernel.py", *options)
    assert done.status == 0 and "'stream'" in done.out
    assert (
        (tmp_path / "out" / "submission.py").read_text().startswith("#!POPCORN leaderboard top_v2\nfrom task")
    )
    results = dict(
        line.split(": ", 1) for line in (tmp_path / "out" / "results.txt").read_text().splitlines()
    )
    assert (results["check"], results["test.0.status"], results["benchmark-count"]) == ("pass", "pass", "1")
    assert float(results["benchmark.0.best"]) <= float(results["benchmark.0.mean"])


def test_rejudge_lists_what_passes_there_and_fails_here(cli, tmp_path):
    samples.sol_problem(tmp_path / "suite", [workload(5)])
    for name, code in {
        "right": samples.WRITING,
        "lazy": samples.WRITING.replace(" * norm_weight", ""),
    }.items():
        write(tmp_path / "mine" / f"{name}.json", solution({"main.py": code}, name))
    write(tmp_path / "mine" / "stray.json", solution({"main.py": samples.WRITING}, "stray", "other"))
    write(
        tmp_path / "suite" / "solutions" / "a.json",
        solution({"main.py": samples.WRITING + "    x += 1\n"}, "traced"),
    )
    write(
        tmp_path / "mine" / "traces.jsonl",
        samples.lines([{"solution": "traced", "evaluation": {"status": "PASSED"}}]),
    )
    command = ("rejudge", "mine", "--suite", "suite", "--device", "cpu", *QUICK)
    done = cli(*command, "--json")
    found = {one["name"]: (one["group"], one["code"]) for one in done.json["solutions"]}
    assert done.status == 2 and found == {
        "right": ("correct", None),
        "lazy": ("newly_rejected", "wrong_output"),
        "traced": ("newly_rejected", "input_modified"),
        "stray": ("not_judged", None),
    }
    traces = (tmp_path / "mine" / "winnow" / "traces.jsonl").read_text().splitlines()
    assert sorted(json.loads(line)["solution"] for line in traces) == ["lazy", "right", "traced"]
    again = cli(*command)
    assert "Pass there, and fail here:\n  mine/lazy.json" in again.out and "has no problem other" in again.out
    assert json.loads((tmp_path / "mine" / "winnow" / "results.json").read_text()) == done.json


@pytest.mark.parametrize(
    ("suite", "words"),
    [
        (
            "sol",
            [
                "`run(x, norm_weight, eps, y, scale)`",
                "arrive zeroed",
                "width=16",
                "2 (rows=5)",
                "def run(x):",
            ],
        ),
        ("gpumode", ["`custom_kernel(data)`", "in any order", "COUNT = 3", "def custom_kernel(x):"]),
    ],
)
def test_a_workspace_asks_for_the_suites_convention(
    data, warm, cli, tmp_path, server_environment, suite, words
):
    assert warm("init", data[suite], "--out", "work", *QUICK).status == 0
    task = (tmp_path / "work" / "TASK.md").read_text()
    assert all(word in task for word in words) and "ModelNew" not in task and "WINNOW_TASK" not in task
    done = cli(
        "eval", "problem.py", "kernel.py", "--no-timing", cwd=tmp_path / "work", env=server_environment
    )
    assert done.out.startswith("correct"), done.err


@pytest.mark.slow
def test_tune_profile_and_a_baseline_solution(data, warm, tmp_path):
    write(
        tmp_path / "kernel.py",
        samples.RETURNING.replace("def run", "POWER = 3\n\ndef run").replace("(2)", "(POWER)"),
    )
    assert warm("tune", data["flashinfer"], "kernel.py", "POWER=3,2", "--out", "best.py", *QUICK).status == 0
    assert "POWER = 2" in (tmp_path / "best.py").read_text()
    assert warm("profile", data["flashinfer"], "best.py", *QUICK).status == 0
    write(tmp_path / "baseline.json", solution({"main.py": samples.NORM}, destination_passing_style=False))
    suite = warm("eval", data["flashinfer"], "best.py", "--baseline", "baseline.json", "--json", *QUICK).json[
        "suite"
    ]
    assert suite["score"] == suite["workloads"][0]["speedup"] > 1


def test_variants_in_one_worker_each_get_their_own_helper_file(data, warm, tmp_path):
    main = samples.RETURNING.replace("import torch", "import torch\nfrom helper import POWER").replace(
        "(2)", "(POWER)"
    )
    files = {"main.py": main, "helper.py": "# The exponent.\nPOWER = 2\n"}
    write(tmp_path / "mine.json", solution(files, destination_passing_style=False))
    tuned = warm("tune", data["flashinfer"], "mine.json", "POWER=2,4,2.0", "--json", *QUICK).json
    verdicts = {str(one["constants"]["POWER"]): one["verdict"] for one in tuned["variants"]}
    assert verdicts == {"2": "correct", "4": "incorrect", "2.0": "correct"}
    screened = [any(found["code"] == "screened" for found in one["findings"]) for one in tuned["variants"]]
    assert screened == [False, True, False], "the winner is judged in full"

    before = (tmp_path / "mine.json").read_text()
    in_place = warm("tune", data["flashinfer"], "mine.json", "POWER=2", "--out", "mine.json", *QUICK)
    assert (in_place.status, (tmp_path / "mine.json").read_text()) == (2, before) and "export" in in_place.err


def test_rejudge_names_a_solution_that_is_cut_short(data, cli, tmp_path):
    write(tmp_path / "found" / "cut.json", json.dumps(solution({"main.py": samples.NORM}))[:60])
    write(tmp_path / "found" / "other.json", "[1, 2]")
    done = cli("rejudge", "found", "--suite", data["flashinfer"].parents[2], "--device", "cpu", "--json")
    assert done.status == 2
    assert [(one["name"], one["group"]) for one in done.json["solutions"]] == [("cut", "not_judged")]


@pytest.mark.slow
def test_a_sweep_over_a_checkout_with_replies_in_fences(data, cli, tmp_path):
    write(tmp_path / "script.json", [{"text": f"Here:\n```python\n{samples.RETURNING}```\n"}])
    write(
        tmp_path / "sweep.toml",
        f'suite = "{data["flashinfer"].parents[2]}"\nproblems = ["{data["sol"]}"]\ndevices = ["cpu"]\n'
        '[[models]]\nmodel = "replay:script.json"\n[agent]\nsingle_turn = true\n'
        '[judge]\nrequire_kernel = false\ntrials = 1\nworkloads = ["smallest"]\n',
    )
    done = cli("sweep", "sweep.toml")
    assert done.status == 0, done.err
    runs = [json.loads(line) for line in cli("runs", "--export", "jsonl").out.splitlines()]
    assert sorted((run["problem"], run["evaluation"]["verdict"]) for run in runs) == [
        ("007_norm", "correct"),
        ("norm", "correct"),
    ]


def test_an_mcp_server_takes_its_problem_from_a_suite(data, tmp_path):
    mcp = pytest.importorskip("mcp")
    write(tmp_path / "mine.json", solution({"main.py": samples.WRITING}))
    place = ["--suite", str(data["flashinfer"].parents[2]), "--problem", "norm"]
    words = ["-m", "winnow", "mcp", *place, "--device", "cpu", *map(str, QUICK)]
    server = mcp.StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ), cwd=tmp_path)

    async def converse():
        async with mcp.stdio_client(server) as streams, mcp.ClientSession(*streams) as client:
            await client.initialize()
            return await client.call_tool("run_correctness", {"kernel_file": "mine.json"})

    result = asyncio.run(converse())
    assert result.content[0].text.startswith("k1: correct") and "rows=9" in result.content[0].text


def test_the_python_api_takes_paths_and_a_solutions_text(data):
    assert winnow.suite_problem(data["gpumode"].parents[3], problem="top") == data["gpumode"].parent
    with winnow.Judge(
        device="cpu", trials=1, require_kernel=False, workloads="smallest", protocol="native", timed_calls=3
    ) as judge:
        result = judge.evaluate(str(data["sol"]), json.dumps(solution({"main.py": samples.WRITING})))
    assert result.correct and result.native.passed and result.suite.workloads[0].label == "rows=5"


@pytest.mark.parametrize(
    ("name", "description", "holds"),
    [
        ("layernorm2_weight", "", lambda x: (x == 1).all()),
        ("q_norm_bias", "", lambda x: (x == 0).all()),
        ("causal_mask", "", lambda x: x.tril().eq(0).all() and x[0, 1] == torch.finfo(x.dtype).min),
        ("pad_mask", "A Binary mask", lambda x: x.unique().tolist() == [0, 1]),
        ("rope_cos", "", lambda x: x.mean() > 0.5 and x.max() <= 1),
        ("ln_rstd2", "", lambda x: x.min() >= 0.1),
        ("A_log", "", lambda x: x.min() >= -5 and x.max() <= -1),
        ("A_cumsum", "", lambda x: (x.diff() <= 0).all()),
        ("p", "Softmax output", lambda x: torch.allclose(x.sum(-1), torch.ones(64))),
        ("up_proj1", "", lambda x: 0.11 < x.std() < 0.14),
    ],
)
def test_sol_execbench_draws_an_input_by_its_name(name, description, holds):
    assert holds(random_inputs.rule_by_name(name, description, (64, 64)).make(torch.full((64, 64), math.nan)))
    assert random_inputs.rule_by_name(f"{name}_grad", "", (64, 64)) is None


def test_fp4_is_packed_with_the_even_element_low():
    packed = random_inputs.packed_fp4(torch.tensor([0.4, -6.5, 2.9, 1.4]))
    assert packed.view(torch.uint8).tolist() == [0xF1, 0x35]


def test_the_suites_rules_for_an_element():
    ones = torch.ones(200)

    def off(count, by):
        return torch.cat([ones[:count] + by, ones[count:]])

    def passes(found):
        return found["status"] == "PASSED"

    assert passes(compare_as_sol(off(1, 1e6), ones, {})) and not passes(compare_as_sol(off(3, 1), ones, {}))
    assert not passes(compare_as_sol(off(1, 1e6), ones, {"max_error_cap": 10}))
    # The harness does not know this spelling.
    assert not passes(compare_as_sol(off(3, 1), ones, {"required_match_ratio": 0.5}))
    assert passes(compare_as_sol(ones + 0.015, ones, {})) and not passes(
        compare_as_flashinfer(ones + 0.015, ones, 1)
    )
    assert not passes(compare_as_sol(0 * ones, 1e-4 * ones, {})) and passes(
        compare_as_flashinfer(0 * ones, 1e-4 * ones, 1)
    )
    masked = off(5, -math.inf)
    assert passes(compare_as_sol(masked, masked, {"allow_negative_inf": True}))
    assert compare_as_sol(masked, masked, {})["errors"]["has_inf"] and not passes(
        compare_as_flashinfer(masked, masked, 1)
    )
