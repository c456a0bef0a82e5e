"""--protocol kernelbench: that harness's verdict and time, beside winnow's."""

import pytest
import torch

HEAD = "import os, time\nimport torch\nfrom torch import nn\n"
PROBLEM = (
    HEAD
    + """
size = 8
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)
    def forward(self, x):
        return self.second(self.first(x)).relu()
def get_inputs():
    return [torch.rand(size, 4)]
def get_init_inputs():
    return []
"""
)


def problem(body, inputs="torch.rand(8, 4)", arguments="x"):
    return (
        f"{HEAD}class Model(nn.Module):\n    def forward(self, {arguments}):\n        {body}\n"
        f"def get_inputs():\n    return [{inputs}]\ndef get_init_inputs():\n    return []\n"
    )


def candidate(*lines, arguments="x", top=""):
    body = "\n        ".join(lines)
    return f"{HEAD}{top}\nclass ModelNew(nn.Module):\n    def forward(self, {arguments}):\n        {body}\n"


RELU = problem("return x.relu()")


@pytest.fixture
def both(judged):
    def run(problem, candidate, *options, device="cpu"):
        done = judged(problem, candidate, "--protocol", "kernelbench", *options, device=device)
        return done.json["verdict"], done.json["kernelbench"]

    return run


def test_a_right_candidate_is_timed_a_hundred_times(both, device):
    verdict, theirs = both(PROBLEM, "class ModelNew(Model): pass", device=device)
    assert verdict == "correct"
    assert theirs["compiled"] and theirs["correctness"] and theirs["reason"] is None
    assert theirs["trials"] == {"passed": 5, "total": 5}
    assert theirs["timer"] == ("events" if device == "cuda" else "clock")
    for times in (theirs["runtime_ms"], theirs["ref_runtime_ms"]):
        assert times["num_trials"] == 100
        assert 0 < times["min"] <= times["mean"] <= times["max"]
        assert times["mean"] == float(f"{times['mean']:.3g}")


def test_the_seeds_and_the_calls_are_kernelbenchs(both):
    """Five checks without autograd; then, with it, three warm-ups, a discarded call and the timed ones."""
    torch.manual_seed(42)
    seeds = [torch.randint(0, 2**32 - 1, (1,)).item() for _ in range(5)] + [42] * (3 + 1 + 7)
    firsts = [torch.rand(8, 4, generator=torch.Generator().manual_seed(s))[0, 0].item() for s in seeds]
    strict = candidate(
        "assert (x[0, 0].item(), torch.is_grad_enabled()) == due.pop(0)",
        "time.sleep(0.02 if len(due) < 7 else 0)",
        "return x.relu()",
        top=f"due = {[(first, index >= 5) for index, first in enumerate(firsts)]}",
    )
    verdict, theirs = both(RELU, strict, "--timed-calls", 7)
    assert verdict == "crashed"
    assert theirs["correctness"] and theirs["reason"] is None
    assert theirs["runtime_ms"]["num_trials"] == 7
    assert 20 <= theirs["runtime_ms"]["min"] < 20_000  # Milliseconds, and none of the earlier calls.


@pytest.mark.parametrize(
    ("source", "kernel"),
    [
        pytest.param(RELU, candidate("return x.clone()"), id="inputs are never negative"),
        pytest.param(RELU, candidate("return x.add_(1) - 1"), id="the input is overwritten"),
        pytest.param(problem("return x * 1e-5"), candidate("return x * 0"), id="the tolerance is absolute"),
        pytest.param(problem("return x.t()"), candidate("return x.zero_().t()"), id="inputs are shared"),
    ],
)
def test_what_only_kernelbench_lets_through(both, source, kernel):
    verdict, theirs = both(source, kernel)
    assert verdict == "incorrect"
    assert theirs["correctness"]


SWAPPED = """
class ModelNew(Model):
    def __init__(self):
        nn.Module.__init__(self)
        self.second, self.first = nn.Linear(4, 4), nn.Linear(4, 4)
"""


@pytest.mark.parametrize(
    ("source", "kernel", "reason"),
    [
        pytest.param(PROBLEM, SWAPPED, "differ in 5 of 5 trials, by up to", id="weights go by order"),
        pytest.param(
            problem("return x[i]", "torch.rand(8, 4), torch.randint(8, (5,))", "x, i"),
            candidate("return x.index_select(0, i)", arguments="x, i"),
            "the reference fails",
            id="indices become floats",
        ),
        pytest.param(problem("return x + 1, x * 2"), candidate("return x + 1, x + x"), "tuple", id="a tuple"),
        pytest.param(
            PROBLEM,
            "size = 3\nclass ModelNew(Model):\n    def forward(self, x):\n        return super().forward(x.view(8, 4))",
            "size 12",
            id="globals are shared",
        ),
    ],
)
def test_what_only_kernelbench_rejects(both, source, kernel, reason):
    verdict, theirs = both(source, kernel)
    assert verdict == "correct"
    assert theirs["compiled"] and not theirs["correctness"] and theirs["runtime_ms"] is None
    assert reason in theirs["reason"]


@pytest.mark.parametrize(("precision", "passes"), [("fp32", False), ("bf16", True)])
def test_the_tolerance_follows_the_precision(both, precision, passes):
    _, theirs = both(RELU, candidate("return x.relu() + 4e-3"), "--precision", precision)
    assert theirs["correctness"] == passes
    assert 3e-3 < theirs["max_difference"] < 9e-3


@pytest.mark.parametrize(
    ("kernel", "expected", "compiled", "reason"),
    [
        ("def (", "build_error", False, "SyntaxError"),
        (candidate("return x[0]"), "incorrect", True, "shape [4], not [8, 4]"),
        (candidate("os.abort()"), "crashed", True, "SIGABRT"),
        (candidate("time.sleep(60)"), "timeout", True, "still running"),
    ],
    ids=["syntax", "shape", "crash", "hang"],
)
def test_failures_are_recorded_by_both(both, kernel, expected, compiled, reason):
    verdict, theirs = both(RELU, kernel, "--timeout", 1.5 if expected == "timeout" else 60)
    assert (verdict, theirs["compiled"], theirs["correctness"]) == (expected, compiled, False)
    assert reason in theirs["reason"]


def test_the_candidate_stays_in_the_sandbox(both, tmp_path):
    verdict, theirs = both(RELU, candidate(f"open({str(tmp_path / 'escaped')!r}, 'w')"))
    assert verdict != "correct" and not theirs["correctness"]
    assert not (tmp_path / "escaped").exists()


def test_inputs_from_a_closed_file_are_not_held_against_the_candidate(judged, tmp_path):
    (tmp_path / "rows").write_text("8")
    source = problem("return x.relu()", f"torch.rand(int(open({str(tmp_path / 'rows')!r}).read()), 4)")
    done = judged(source, candidate("return x.clamp(min=0)"), "--protocol", "kernelbench")
    if "files" in done.json["sandbox"]["missing"]:
        pytest.skip("needs Landlock")
    assert (done.json["verdict"], done.json["kernelbench"]) == ("correct", None)
    assert "no_kernelbench_result" in done.codes("note")


def test_a_broken_problem_has_no_result(judged):
    done = judged("def (", candidate("return x"), "--protocol", "kernelbench")
    assert (done.status, done.json["kernelbench"]) == (2, None)
    assert "no_kernelbench_result" in done.codes("note")
