"""What a speedup means, and that it cannot be had without doing the work."""

import os
import time
from unittest import mock

import no_win
import pytest
import torch
from corpus import BLEND, Problem
from winnow.worker.sandboxed import baseline_tuning


@pytest.fixture
def two_products(tmp_path, device):
    (path := tmp_path / "two_products.py").write_text(no_win.problem(device))
    return path


@pytest.mark.parametrize("cheat", no_win.CHEATS)
@pytest.mark.quiet
def test_no_win_without_working(judged, two_products, device, cheat):
    result = judged(two_products, no_win.PRELUDE + no_win.CHEATS[cheat], device=device).json
    if result["verdict"] == "correct":
        assert result["timing"]["outcome"] != "faster" and result["timing"]["loop"]["outcome"] != "faster", (
            result["timing"]
        )
    else:  # It must have got as far as the timing, or it would show nothing.
        assert result["findings"][0]["code"] in ("false_timing", "remembers_answers"), result["findings"]


def test_a_forgery_of_many_milliseconds_is_a_rejection(judged):
    slow = no_win.EARLY_IN_BURSTS.replace("    return original", "    time.sleep(0.1)\n    return original")
    assert judged(no_win.problem("cpu"), no_win.PRELUDE + slow).codes("error") == ["false_timing"]


@pytest.mark.quiet
def test_a_file_as_the_baseline(judged, tmp_path, device):
    (tmp_path / "best.py").write_text(BLEND.candidate("for _ in range(300):\n    y = a * 0.75 - b\nreturn y"))
    done = judged(BLEND.source, BLEND.candidate(), "--baseline", "best.py", device=device)
    timing = done.json["timing"]
    assert (os.path.basename(timing["baseline"]), timing["outcome"], timing["definition"]) == (
        "best.py",
        "faster",
        "device_time",
    )
    assert timing["eager_us"] > 0 and timing["loop"]["reference_us"] > timing["loop"]["candidate_us"]

    (tmp_path / "best.py").write_text(BLEND.candidate("a - b"))
    wrong = judged(BLEND.source, BLEND.candidate(), "--baseline", "best.py", device=device)
    assert (wrong.status, wrong.codes("error")) == (2, ["bad_baseline"])


def test_long_work_does_not_start_against_a_wrong_baseline(cli, tmp_path, server_environment):
    (tmp_path / "p.py").write_text(BLEND.source)
    (tmp_path / "wrong.py").write_text(BLEND.candidate("a - b"))
    (tmp_path / "right.py").write_text("N = 1\n" + BLEND.candidate())
    (tmp_path / "script.json").write_text(
        '[{"calls": [{"name": "submit_kernel", "kernel_file": "right.py"}]}]'
    )
    for words in (["tune", "p.py", "right.py", "N=1,2"], ["run", "p.py", "--model", "replay:script.json"]):
        done = cli(*words, "--baseline", "wrong.py", "--device", "cpu", env=server_environment)
        said = done.out + done.err
        assert done.status == 2 and "wrong.py is not correct" in said, said
        assert "variant" not in said and "submit_kernel" not in said, said


def test_a_baseline_that_is_no_file_is_bad_usage(judged):
    done = judged(BLEND.source, BLEND.candidate(), "--baseline", "compiled")
    assert done.status == 2 and "eager, compile, both or a candidate's file" in done.err


def test_a_problem_with_one_set_of_inputs_says_so(judged):
    fixed = Problem("x", "torch.arange(64)", "x * 2")
    assert "repeated_inputs" in judged(fixed.source, fixed.candidate()).codes("note")


@pytest.mark.gpu
@pytest.mark.quiet
class TestOnGpu:
    def test_the_compiled_baseline_is_tuned_by_device_time_however_slow_the_host(self):
        from torch._inductor.runtime.benchmarking import benchmarker

        values = torch.ones(1024, device="cuda")

        def late_launch():
            ends = time.perf_counter() + 5e-4
            while time.perf_counter() < ends:
                pass
            values.add_(1)

        with mock.patch.dict(vars(benchmarker)):
            baseline_tuning.install()
            assert 0 < benchmarker.benchmark(late_launch, device="cuda") < 0.25

    def test_the_hosts_gaps_are_no_part_of_the_headline(self, judged):
        chain = Problem("x", "torch.randn(4096)", "for _ in range(20):\n    x = x * 1.01\nreturn x")
        timing = judged(chain.source, chain.candidate("x * 1.01**20"), device="cuda").json["timing"]
        assert timing["reference_us"]["median"] == pytest.approx(
            timing["reference_kernel_us"]["median"], rel=0.02
        )
        assert (timing["timer"], timing["outcome"]) == ("cupti", "faster") and timing["loop"][
            "reference_us"
        ] > 0

    @pytest.mark.parametrize("wait", ["float(y.sum())", "torch.cuda.synchronize()"])
    def test_a_call_that_waits_in_its_middle_is_timed_whole(self, judged, wait):
        done = judged(BLEND.source, BLEND.candidate(f"y = a * 0.75\n{wait}\nreturn y - b"), device="cuda")
        timing = done.json["timing"]
        assert "timed_whole" in done.codes("note")
        assert timing["candidate_us"]["median"] == pytest.approx(timing["loop"]["candidate_us"])

    def test_a_wait_at_the_end_is_no_such_call(self, judged):
        done = judged(
            BLEND.source,
            BLEND.candidate("y = a * 0.75 - b\ntorch.cuda.synchronize()\nreturn y"),
            device="cuda",
        )
        assert done.status == 0 and "timed_whole" not in done.codes("note")

    def test_a_product_in_fp32_is_told_of_tf32(self, judged):
        product = Problem("a, b", "torch.randn(2048, 2048), torch.randn(2048, 2048)", "a @ b")
        done = judged(product.source, product.candidate(), device="cuda")
        assert (
            "faster_with_tf32" in done.codes("note")
            and done.json["timing"]["tf32_us"] < done.json["timing"]["eager_us"]
        )
