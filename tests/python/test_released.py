"""What is released stays: its data opens whole, and none of its names is gone."""

import json
import os
import re
from collections import defaultdict

import public_names
import pytest
from agent_samples import stored_runs
from releases import RELEASES, restore_project, restore_store

JSON_COLUMNS = {"evaluation", "settings", "profile", "stock_check", "result", "native"}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    restore_project(request.param, tmp_path)
    return request.param


def as_dict(cursor, row):
    cells = zip((column[0] for column in cursor.description), row, strict=True)
    return {name: json.loads(value or "null") if name in JSON_COLUMNS else value for name, value in cells}


@pytest.fixture
def written(release, tmp_path):
    """Gives rows of the store as the release left it."""
    with restore_store(release, tmp_path, ":memory:") as database:
        database.row_factory = as_dict
        yield lambda query, *values: database.execute(query, values).fetchall()


def assert_keeps(now, then, where="run"):
    """A later release may add fields."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where}.{key} is gone"
            assert_keeps(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_keeps(*pair, f"{where}[{index}]")
    else:
        assert now == then, where


def test_every_run_reads_back_as_it_was_written(cli, written):
    runs = stored_runs(cli)
    assert [(run["name"], run["outcome"], run["turns"], len(run["kernels"])) for run in runs] == [
        ("first", "correct", 2, 2),
        ("night", "correct", 2, 2),
        ("unfinished", "infrastructure_error", 1, 1),
    ]
    assert runs[0]["profile"]["kernels"][0]["name"] == "scale"
    for run, row in zip(runs, written("SELECT * FROM runs ORDER BY id"), strict=True):
        prompts = [{"content": row.pop(key)} for key in ("system_prompt", "first_prompt")]
        del row["stamp"]
        # An empty text is absent in the JSON.
        assert_keeps(run, {key: value for key, value in row.items() if value != ""})
        assert_keeps(run["messages"][:2], prompts)


def test_so_do_its_turns_calls_and_kernels(cli, written):
    runs = stored_runs(cli)
    assert len(runs) == 3
    for run in runs:

        def rows(columns, table, run=run):
            return written(f"SELECT {columns} FROM {table} WHERE run = ? ORDER BY position", run["id"])

        replies, answers = (
            [one for one in run["messages"] if one["role"] == r] for r in ("assistant", "tool")
        )
        calls = [call for step in run["steps"] for call in step["calls"]]
        assert_keeps(run["kernels"], rows("id, turn, code, evaluation", "kernels"))
        assert_keeps(run["steps"], rows("seconds, model_seconds, tool_seconds, cost_usd, native", "turns"))
        assert_keeps(calls, rows("id, name, ok, kernel_id AS kernel, seconds, result", "calls"))
        assert_keeps(
            [reply["tool_calls"][0]["function"] for reply in replies], rows("name, arguments", "calls")
        )
        assert [(reply["content"] or "", reply.get("reasoning_content", "")) for reply in replies] == [
            (turn["text"], turn["reasoning"]) for turn in rows("text, reasoning", "turns")
        ]
        for answer, call in zip(answers, rows("text", "calls"), strict=True):
            assert answer["content"].startswith(call["text"])


def test_the_report_shows_the_runs(cli, written, tmp_path):
    report = cli("report", "--out", "site", "--json").json
    first = written("SELECT evaluation, profile FROM runs WHERE id = 1")[0]
    speedups = {score["name"]: score["all"]["speedup"] for score in report["scores"]}
    assert (report["runs"], speedups["first"]) == (3, pytest.approx(first["evaluation"]["timing"]["speedup"]))
    page = (tmp_path / "site/runs/1.html").read_text()
    for words in (
        "A first try.",
        "FACTOR = 3",
        "512 of 512 elements",
        first["profile"]["hints"][0]["message"],
    ):
        assert words in page


def test_a_finished_run_says_how_it_was_timed(cli, written):
    assert "timed as a span" in cli("run", "--resume", 1).out


def test_the_unfinished_run_goes_on(cli, written):
    done = cli("run", "--resume", 3, "--json")
    assert (done.status, done.json["outcome"], done.json["turns"]) == (0, "correct", 2), done.err
    first, second = stored_runs(cli)[2]["kernels"]
    assert_keeps([first], written("SELECT id, code, evaluation FROM kernels WHERE run = 3"))
    assert second["id"] == "k2"


def test_the_sweep_knows_its_run(cli, release):
    (cell,) = cli("sweep", "sweep.toml", "--dry-run", "--json").json["cells"]
    assert (cell["state"], cell["run"], cell["outcome"], cell["outdated"]) == ("done", 2, "correct", False)


BY_NAME = """import time, torch
class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.empty(4, 4))
        self.register_buffer("shift", torch.zeros(4))
    def forward(self, x, gain):
        time.sleep(0.001)  # A clear outcome ends the timing early.
        return torch.addmm(self.shift, x, self.weight, beta=gain, alpha=gain)
"""


def test_the_captured_problem_is_judged(judged, release, tmp_path):
    problem = tmp_path / "captured/layer.py"
    result = judged(problem, BY_NAME, "--trials", 1).json
    assert (result["verdict"], result["mode"]) == ("correct", "eval"), result["findings"]
    assert [shape["inputs"].partition("]")[0] for shape in result["shapes"]["each"]] == [
        "float32[6, 4",
        "float32[3, 4",
    ]
    assert judged(problem, BY_NAME.replace("beta=gain", "beta=0"), "--trials", 1).codes("error") == [
        "wrong_output"
    ]


def released_names(kind):
    merged = defaultdict(set)
    for release in RELEASES:
        for owner, names in public_names.read(release / f"{kind}.txt").items():
            merged[owner] |= names
    return merged


def assert_none_is_gone(released, now):
    assert released
    assert [owner for owner in released if owner not in now] == []
    assert {owner: names - now[owner] for owner, names in released.items() if names - now[owner]} == {}


@pytest.mark.xdist_group("library")
@pytest.mark.parametrize("kind", ["commands", "tools", "tool_fields", "python_names"])
def test_no_name_is_gone(kind):
    assert_none_is_gone(released_names(kind), getattr(public_names, kind)())


@pytest.mark.parametrize("case", public_names.JSON_COMMANDS)
def test_no_json_field_is_gone(case, tmp_path, server_environment):
    # `serve --stop` must not meet the server that other tests use.
    environment = os.environ | ({} if case == "serve" else server_environment)
    now = public_names.command_fields(case, tmp_path, environment)
    released = released_names("command_fields")
    assert_none_is_gone({owner: names for owner, names in released.items() if case_of(owner) == case}, now)


def case_of(owner):
    return re.match(r"[\w-]+", owner)[0]


def test_every_listed_command_is_still_run():
    assert set(map(case_of, released_names("command_fields"))) == public_names.JSON_COMMANDS.keys()
