import json
import os
from pathlib import Path

import known_causes
import pytest

PROBLEM = known_causes.problem("return x * x + 1", "torch.randn(1 << 20)")
SLOW = '''import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
torch::Tensor square_plus_one(torch::Tensor x) {
  auto out = torch::empty_like(x);
  const float* in = x.data_ptr<float>();
  float* to = out.data_ptr<float>();
  for (long i = 0, n = x.numel(); i < n; ++i) to[i] = in[i] * in[i] + 1;
  return out;
}
"""
ext = load_inline("square", SOURCE, functions=["square_plus_one"], extra_cflags=[])


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return ext.square_plus_one(x)
'''
FAST = SLOW.replace("extra_cflags=[]", 'extra_cflags=["-O3"]')
WRONG = "import torch\nclass ModelNew(torch.nn.Module):\n    def forward(self, x):\n        return x * x\n"
FEW_DRAWS = ("--trials", "1", "--draws", "own")


@pytest.fixture
def profiled(cli, tmp_path, server_environment):
    def run(problem, candidate, *options, device="cpu"):
        (tmp_path / "problem.py").write_text(problem)
        (tmp_path / "candidate.py").write_text(candidate)
        words = ["profile", "problem.py", "candidate.py", "--device", device, *FEW_DRAWS, *options]
        return cli(*words, env=server_environment)

    return run


def test_a_cpu_profile_names_the_function_and_its_threads(profiled):
    done = profiled(PROBLEM, SLOW, "--json")
    assert done.status == 0, done.out + done.err
    profile = done.json
    assert [(k["name"], k["own"], k["share"], k["line"]) for k in profile["kernels"]] == [
        ("square_plus_one", True, 1, 5)
    ]
    assert profile["time_us"] == profile["timing"]["candidate_us"]["median"]
    assert profile["baseline_us"] == profile["timing"]["reference_us"]["median"]
    assert profile["sol"] == pytest.approx(min(1, profile["least_us"] / profile["time_us"]))
    assert profile["work"]["bytes"] == 8 << 20
    assert profile["busy_threads"] < 1.5
    assert profile["stalls"] is None and not profile["counters"]["available"]
    assert "no -O3" in profile["remarks"]


def test_the_text_has_the_change_and_the_compilers_remarks(profiled, tmp_path):
    (tmp_path / "earlier.py").write_text(SLOW)
    done = profiled(PROBLEM, FAST, "--since", "earlier.py")
    assert done.status == 0, done.out + done.err
    assert "candidate.py:9: loop vectorized" in done.out
    assert {"bound", "baseline", "loop", "sol", "roofline", "change", "threads", "hints"} <= {
        line.split(" ")[0] for line in done.out.splitlines()
    }


def test_a_wrong_candidate_is_not_profiled(profiled):
    done = profiled(PROBLEM, WRONG)
    assert done.status == 1
    assert "is not profiled" in done.out and "wrong_output" in done.out


def test_cpu_disassembly_lists_only_the_candidates_functions(profiled):
    done = profiled(PROBLEM, FAST, "--disassemble", "--json")
    assert done.status == 0, done.out + done.err
    (function,) = done.json["kernels"]
    assert function["name"].startswith("square_plus_one(")
    assert function["vector_bits"]["128"] > 0


def test_eval_has_a_sol_and_says_that_the_cpu_is_not_sanitized(judged):
    done = judged(PROBLEM, FAST, "--sanitize", *FEW_DRAWS)
    assert done.json["verdict"] == "correct"
    assert 0 < done.json["sol"] <= 1
    assert "not_sanitized" in done.codes("warning")


def test_ceilings_are_cached_and_a_damaged_cache_is_replaced(cli, tmp_path, device):
    def measured():
        done = cli(
            "roofline", "--device", device, "--json", env={"WINNOW_CACHE_DIR": str(tmp_path / "cache")}
        )
        assert done.status == 0, done.err
        return done.json["measured"]

    first = measured()
    assert measured() == first
    (file,) = Path(tmp_path, "cache", "ceilings").iterdir()
    file.write_text(json.dumps(first | {"copy_gb_s": 0}))
    again = measured()
    assert again["copy_gb_s"] > 0 and again["matrix_gflops"]["float32"] > 0
    assert json.loads(file.read_text()) == again


def marked_lines(source):
    return [number for number, line in enumerate(source.splitlines(), 1) if "FAULT" in line]


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("candidate", "code"),
    [(known_causes.READS_PAST_THE_END, "invalid_access"), (known_causes.RACES, "data_race")],
    ids=["memcheck", "racecheck"],
)
def test_the_sanitizer_names_the_faulty_line(judged, candidate, code):
    done = judged(known_causes.SMALL_COPY, candidate, "--sanitize", *FEW_DRAWS, device="cuda")
    assert (done.status, done.codes("error")) == (1, [code]), done.out
    assert done.json["findings"][0]["line"] in marked_lines(candidate)


@pytest.mark.gpu
def test_the_sanitizer_passes_a_clean_kernel(judged):
    done = judged(known_causes.SMALL_COPY, known_causes.CLEAN, "--sanitize", *FEW_DRAWS, device="cuda")
    assert done.status == 0 and "memcheck and racecheck found nothing" in done.out, done.out


@pytest.mark.gpu
def test_gpu_disassembly_has_the_widths_sass_and_ptx(profiled):
    done = profiled(known_causes.SMALL_COPY, known_causes.CLEAN, "--disassemble", "--json", device="cuda")
    (kernel,) = done.json["kernels"]
    assert (list(kernel["load_bits"]), kernel["local_accesses"]) == (["128"], 0)
    assert "LDG.E.128" in kernel["sass"] and "ld.global" in kernel["ptx"]


DENYING_NCU = """#!/bin/sh
echo '==ERROR== ERR_NVGPUCTRPERM - The user does not have permission' > "$2"
while [ "$1" != --metrics ]; do shift; done
shift 2
exec "$@"
"""


@pytest.mark.gpu
def test_without_counters_the_limit_is_still_named(cli, tmp_path):
    cause = next(cause for cause in known_causes.CAUSES if cause.name == "register_spills")
    for name, text in {
        "problem.py": cause.problem,
        "candidate.py": cause.candidate,
        "ncu": DENYING_NCU,
    }.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "ncu").chmod(0o755)
    done = cli(
        "profile",
        "problem.py",
        "candidate.py",
        "--json",
        *FEW_DRAWS,
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
    )
    assert done.json["stalls"] is None and "CAP_PERFMON" in done.json["counters"]["reason"]
    assert done.json["hints"][0]["code"] == "spills"
