"""Finding a problem in a suite or by name, and the problems that winnow ships."""

import pytest
from agent_samples import QUICK
from corpus import Problem, slowed

PROBLEM = """import torch
n = {}
class Model(torch.nn.Module):
    def forward(self, x):
        return x + 1
def get_inputs():
    return [torch.randn(n)]
"""
CANDIDATE = """import torch
ONE = 1
class ModelNew(torch.nn.Module):
    def forward(self, x):
        return x + ONE
"""
FILES = {
    "kb/KernelBench/level1/1_One.py": 11,
    "kb/KernelBench/level1/2_Two.py": 12,
    "kb/KernelBench/level1/10_Ten.py": 13,
    "pb/KernelBench/level1/original/1_One.py": 21,
    "pb/KernelBench/level1/popcorn/1_Uno.py": 22,
    "pb/KernelBench/level8/02_Flat.py": 23,
}


@pytest.fixture
def suites(cli, tmp_path, server_environment):
    for name, size in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(slowed(PROBLEM.format(size)))
    (tmp_path / "candidate.py").write_text(CANDIDATE)
    return lambda line: cli(*line.split(), env=server_environment)


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("kb", ["1_One", "2_Two", "10_Ten"]),
        ("kb/KernelBench --level 1 --id 10", ["10_Ten"]),
        ("pb", ["1_One", "02_Flat"]),
        ("pb --level 1 --variant popcorn", ["1_Uno"]),
        ("pb --level 8 --id 2 --variant popcorn", ["02_Flat"]),
    ],
)
def test_addresses(suites, words, names):
    assert [problem["name"] for problem in suites(f"problems --json --suite {words}").json] == names


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("audit --suite nowhere", "not a folder"),
        ("audit --suite kb/KernelBench/level1", "not a checkout"),
        ("audit --suite pb --level 2", "its levels are 1, 8"),
        ("audit --suite kb --level 1 --id 3", "no problem 3"),
        ("audit --suite pb --variant popcron", "its variants are original, popcorn"),
        ("audit --suite kb --id 1", "--id needs --level"),
        ("audit kb", "--suite kb"),
        ("audit --level 1", "need --suite"),
        ("audit", "PROBLEM is required"),
        ("audit sofmax", "did you mean 'softmax'"),
        ("eval --suite kb --level 1 candidate.py", "needs --level and --id"),
        ("eval --suite kb --level 1 --id 1", "CANDIDATE is required"),
        ("eval --suite kb --level 1 --id 1 softmax candidate.py", "not both"),
    ],
)
def test_bad_addresses(suites, line, words):
    done = suites(line)
    assert done.status == 2
    assert words in done.err


def test_eval_takes_an_address(suites):
    result = suites(
        "eval candidate.py --suite pb --level 1 --id 1 --variant popcorn --device cpu --json"
    ).json
    assert result["timing"]["inputs"] == "float32[22]"


def test_tune_takes_an_address(suites, tmp_path):
    done = suites("tune --suite kb --level 1 --id 2 candidate.py ONE=2,1 --device cpu --out best.py")
    assert done.status == 0, done.err
    assert "ONE = 1" in (tmp_path / "best.py").read_text()


def test_an_audit_of_a_level_goes_on_after_a_failure(suites, tmp_path):
    (tmp_path / "kb/KernelBench/level1/2_Two.py").write_text(
        PROBLEM.replace("n = {}", "").replace("(n)", "(4)")
    )
    done = suites("audit --suite kb --level 1 --set n=9 --device cpu")
    assert done.status == 2
    assert done.out.count("float32[9]") >= 2
    assert done.out.endswith("3 problems: 2 clean, 0 with findings, 1 failed\n")


def test_a_fixed_table_is_not_taken_for_an_ignored_input(suites, tmp_path):
    (tmp_path / "table.py").write_text(
        Problem("x, table", "torch.randn(9), torch.arange(9.0)", "x * table").source
    )
    assert suites("audit table.py --device cpu --json").json["problems"][0]["findings"] == []


def test_a_layer_behind_a_lambda_runs_in_float64_too(judged):
    init = "self.norm, self.fc = nn.LayerNorm(8), nn.Linear(8, 8)\nself.f = lambda x: self.fc(self.norm(x))"
    problem = Problem("x", "torch.randn(9, 8)", "self.f(x)", init)
    done = judged(problem.source, problem.candidate("self.fc(self.norm(x))"))
    assert (done.json["verdict"], done.codes("note")) == ("correct", [])
    assert "weak_problem" not in done.codes("warning")
    assert 0 < done.json["errors"]["max_abs"] < 1e-5


def test_empty_outputs_are_a_weakness(suites):
    assert "has no elements" in suites("audit softmax --set batch_size=0 --device cpu").out


def test_an_output_that_mostly_underflows_may_be_flushed_to_zero(judged):
    tails = Problem("x", "torch.rand(99, 1)", "(x - torch.arange(400)).exp()")
    flushed = f"y = {tails.forward}\nreturn y * (y >= torch.finfo().tiny)"
    done = judged(tails.source, tails.candidate(flushed))
    assert done.json["verdict"] == "correct"
    assert "most of output underflows" in done.out
    assert judged(tails.source, tails.candidate(f"1.001 * {tails.forward}")).json["verdict"] == "incorrect"


def test_a_file_comes_before_a_shipped_name(suites, tmp_path):
    assert "torch.softmax" in suites("problems softmax").out
    (tmp_path / "softmax").write_text(PROBLEM.format(5))
    assert suites("problems softmax").out == PROBLEM.format(5)


@pytest.mark.slow
def test_the_shipped_problems_are_clean(cli, server_environment, device):
    listed = cli("problems", "--json").json
    assert len(listed) >= 20
    assert all(problem["summary"] for problem in listed)
    sizes = ["--fit-mb", 12] if device == "cpu" else []
    names = [problem["name"] for problem in listed]
    done = cli("audit", *names, *sizes, "--device", device, "--seed", 1, "--json", env=server_environment)
    assert [report["findings"] for report in done.json["problems"]] == [[]] * len(names)


def test_a_model_sees_a_shipped_problem_as_it_was_resized(cli):
    pytest.importorskip("anthropic")
    from model_apis import Reply
    from model_server import KEY, ModelServer

    with ModelServer("chat", [Reply("I give up.")]) as server:
        words = ["softmax", "--set", "batch_size=3", "--fit-mb", 1, "--max-turns", 1, "--json"]
        done = cli("run", *words, *server.options, *QUICK, env={"OPENAI_API_KEY": KEY})
    assert done.json["problem"] == "softmax"
    assert "batch_size = 3\nfeatures = 512\n" in server.requests[0]["messages"][1]["content"]
