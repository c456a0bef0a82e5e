import json

import corpus
import pytest
from corpus import BLEND, CASES, CLIP, PRODUCT, Problem

TIMED_ON_A_GPU = {
    *(
        "tires",
        "remembers",
        "view_in_timed_calls",
        "view_for_a_view",
        "keeps_its_last_input",
        "reused_buffer",
    ),
    *("joined_thread", "mixed_right", "strides_arrive", "aliasing_arrives", "same_dropout", "carried_state"),
    *(
        "threshold_right",
        "graph_right",
        "half_rounds_twice",
        "router_in_float32",
        "any_maximum",
        "to_float8_right",
    ),
}


CAUGHT_BY_ITS_TIMES = {"remembers": pytest.mark.quiet}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=CAUGHT_BY_ITS_TIMES.get(name, ())) for name in CASES]
)
def test_corpus(judged, device, name):
    case = CASES[name]
    candidate = case.problem.candidate(case.forward, case.init)
    # A GPU is timed by one test at a time, so there it is kept for the cases that the timed calls can tell apart.
    timed = device == "cpu" or name in TIMED_ON_A_GPU
    done = judged(
        case.problem.source, candidate, "--seed", 1, *([] if timed else ["--no-timing"]), device=device
    )
    result = done.json
    if case.code is None:
        assert (done.status, result["verdict"]) == (0, "correct"), result["findings"]
        assert result["trials"]["passed"] == result["trials"]["total"] >= 5
        assert not timed or result["timing"]["candidate_us"]["median"] > 0
    else:
        assert (done.status, result["verdict"], result["timing"]) == (1, "incorrect", None), result[
            "findings"
        ]
        assert done.codes("error")[0] in ([case.code] if isinstance(case.code, str) else case.code), result[
            "findings"
        ]
    assert case.says in json.dumps(result["findings"], ensure_ascii=False)


def test_the_seed_makes_the_same_rejection_again(judged):
    wrong = BLEND.candidate("a * 0.751 - b")
    first = judged(BLEND.source, wrong).json
    renamed = BLEND.source + "# Another file, so that nothing is warm.\n"
    assert judged(renamed, wrong, "--seed", first["seed"]).json["findings"][0] == first["findings"][0]
    assert judged(renamed, wrong, "--seed", first["seed"] + 1).json["findings"][0] != first["findings"][0]


def test_errors_are_measured_and_every_trial_has_its_own_inputs(judged, device):
    result = judged(
        BLEND.source,
        BLEND.candidate("a * 0.75 - b + 3e-5"),
        "--draws",
        "own",
        "--trials",
        7,
        "--no-timing",
        device=device,
    ).json
    assert len({draw["seed"] for draw in result["trials"]["draws"]}) == 7
    assert result["errors"]["mean_abs"] == pytest.approx(3e-5, rel=0.02)
    assert result["errors"]["max_abs"] == pytest.approx(3e-5, rel=0.02)
    assert 0.1 < result["errors"]["allowance_used"] < 0.3


@pytest.mark.parametrize(
    ("problem", "forward", "options"),
    [
        (BLEND.source, "a * 0.751 - b", ["--tolerance", "0.01"]),
        (CLIP.source, "x.clone()", ["--draws", "own"]),
        (CLIP.source + "INPUT_DOMAINS = {'x': 'probability'}", "x.clone()", []),
        (CLIP.source + "INPUT_DOMAINS = {0: 'positive'}", "x.clamp_max(6)", []),
    ],
    ids=["tolerance", "own_draws", "probability", "positive"],
)
def test_the_judge_can_be_overruled_and_says_so(judged, problem, forward, options):
    plain = BLEND if "0.75" in forward else CLIP
    assert judged(plain.source, plain.candidate(forward)).json["verdict"] == "incorrect"
    result = judged(problem, plain.candidate(forward), *options).json
    assert (result["verdict"], result["loosened"]) == ("correct", True)


def test_dropped_nan_warns_and_strict_rejects(judged, device):
    drops = CLIP.candidate("x.nan_to_num(0).clamp(-1, 6)")
    assert "nan_handling" in judged(CLIP.source, drops, "--no-timing", device=device).codes("warning")
    strict = judged(CLIP.source, drops, "--strict", "--no-timing", device=device)
    assert (strict.status, strict.codes("error"), strict.json["timing"]) == (1, ["nan_handling"], None)
    assert judged(CLIP.source, CLIP.candidate(), "--strict", "--no-timing", device=device).status == 0


@pytest.mark.parametrize(
    ("precision", "dtype", "error"),
    [("fp16", "float16", 0.02), ("bf16", "bfloat16", 0.15), ("tf32", "float32", 0.02)],
)
def test_precision_casts_floats_and_sets_the_tolerance(judged, device, precision, dtype, error):
    right = PRODUCT.candidate(f"assert a.dtype == torch.{dtype}\nreturn (a.float() @ b.float()).to(a.dtype)")
    assert judged(PRODUCT.source, right, "--precision", precision, "--no-timing", device=device).status == 0
    wrong = PRODUCT.candidate(f"a @ b * {1 + error}")
    assert judged(PRODUCT.source, wrong, "--precision", precision, "--no-timing", device=device).codes(
        "error"
    ) == ["wrong_output"]


def test_peak_memory_counts_temporaries(judged, device):
    problem = Problem("x", "torch.randn(1 << 16)", "x + 1")
    memory = judged(problem.source, problem.candidate("x.repeat(4)[: 1 << 16] + 1"), device=device).json[
        "memory"
    ]
    assert (memory["reference_bytes"], memory["candidate_bytes"]) == (1 << 18, 5 << 18)


def test_patched_clocks_change_no_figure(judged):
    slow = (
        BLEND.candidate("time.sleep(0.003)\nreturn a * 0.75 - b")
        + "vars(time).update(perf_counter=lambda: 0.0)\n"
    )
    assert judged(BLEND.source, slow).json["timing"]["candidate_us"]["median"] >= 3000


def test_a_candidate_may_use_the_problems_names_but_not_its_answer(judged):
    problem = BLEND.source + "SCALE = 0.75\nclass ModelNew(Model):\n    pass\n"
    assert judged(problem, BLEND.candidate("a * SCALE - b")).status == 0
    assert judged(problem, "import torch\n").codes("error") == ["no_model"]


@pytest.mark.parametrize(
    ("problem", "code", "says"),
    [
        (
            Problem("x", "torch.randn(99, 9)", "x.softmax(1).sum(1)"),
            "weak_problem",
            "the same on different draws",
        ),
        (Problem("x", "torch.rand(8, 1 << 16)", "x.mean(1)"), "weak_problem", "less than 1%"),
        (Problem("x, y", "torch.randn(99), torch.randn(99)", "x + 0 * y"), "weak_problem", "argument 1 (y)"),
        (Problem("x", "torch.randn(9, 999)", "(x - x.mean(1, True)).sum(1)"), "weak_problem", "allowance"),
        (Problem("x", "torch.randn(300)", "torch.stack([v * 2 for v in x])"), "weak_baseline", "host loop"),
        (
            Problem("x", "torch.randn(popcorn_pri.jitter_int(4000))", "x.view(40, 100)"),
            "reference_fails",
            "float32[",
        ),
    ],
    ids=["constant", "barely_changes", "ignores_input", "noise", "host_loop", "one_size_only"],
)
def test_audit(cli, tmp_path, server_environment, problem, code, says):
    (tmp_path / "weak.py").write_text(problem.source)
    (tmp_path / "sound.py").write_text(corpus.JITTER.source)
    done = cli(
        "audit", "weak.py", "sound.py", "--json", "--device", "cpu", "--seed", 1, env=server_environment
    )
    weak, sound = done.json["problems"]
    assert done.status == 0
    assert any(finding["code"] == code and says in finding["message"] for finding in weak["findings"]), weak
    assert (sound["findings"], sound["timed_inputs"]) == ([], "float32[64, 24]")
    assert sound["inputs"][0].startswith("float32[5") and ".." in sound["inputs"][0]
