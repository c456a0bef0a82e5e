from pathlib import Path

import pytest

MODEL = "[[models]]\nmodel = 'chat:m'\nbase_url = 'http://127.0.0.1:9/v1'\n"
TOP = "problems = ['set/**/*.py']\n"
PROBLEMS = ["level1/2_B.py", "level1/10_C.py", "level1/popcorn/2_B.py", "level2/popcorn/7_D.py"]


@pytest.fixture
def dry_run(cli, tmp_path):
    folder = tmp_path / "odd [1] {a,b}"
    for name in PROBLEMS:
        (folder / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "set" / name).write_text("raise SystemExit\n")

    def run(text, encoding="utf-8"):
        (folder / "sweep.toml").write_bytes(text.encode(encoding))
        return cli("sweep", folder / "sweep.toml", "--dry-run", "--json")

    return run


def problems_of(done):
    return [cell["problem"].partition("/set/")[2] for cell in done.json["cells"]]


def test_a_dry_run_lists_every_cell_and_writes_nothing(dry_run, tmp_path):
    done = dry_run(TOP + "repeats = 3\n" + MODEL + MODEL + "name = 'warm'\ntemperature = 1\n")
    cells = {(cell["model"], cell["problem"], cell["repeat"]) for cell in done.json["cells"]}
    assert (done.status, done.json["name"], done.json["left"], len(cells)) == (0, "sweep", 24, 24)
    assert problems_of(done)[::6] == PROBLEMS
    assert not (tmp_path / ".winnow").exists()


@pytest.mark.parametrize(
    ("keys", "chosen"),
    [
        (TOP + "levels = [2]", [3]),
        (TOP + "variants = ['original']", [0, 1]),
        (TOP + "variants = ['popcorn']\nids = [2, 10]", [2]),
        (TOP + "exclude = ['set/level1/*.py', 'none.py']", [2, 3]),
        ("problems = ['set/level1/{10,2}_*.py', 'set/level1/./2_B.py']", [0, 1]),
    ],
)
def test_problems_are_chosen(dry_run, keys, chosen):
    assert problems_of(dry_run(f"{keys}\n{MODEL}")) == [PROBLEMS[i] for i in chosen]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_another_way_means_the_same(dry_run, encoding):
    assert problems_of(dry_run((TOP + MODEL).replace("\n", "\r\n"), encoding)) == PROBLEMS


REFUSALS = {
    "top_key": ("repeat = 2\n" + MODEL, "line 2: there is no key 'repeat' at the top; did you mean 'repeats'"),
    "agent_key": ("[agent]\nmax_turn = 2\n" + MODEL, "line 3: there is no key 'max_turn' in [agent]; did you mean 'max_turns'"),
    "model_key": (MODEL + "temprature = 1\n", "line 5: there is no key 'temprature' in [models]; did you mean 'temperature'"),
    "table": ("[agnet]\n" + MODEL, "line 2: there is no table 'agnet'; did you mean 'agent'"),
    "single_table": ("[models]\nmodel = 'chat:m'\n", "line 2: write [[models]]"),
    "top_type": ("repeats = '2'\n" + MODEL, "line 2: 'repeats' must be a whole number"),
    "agent_type": ("[agent]\nmax_turns = 1.5\n" + MODEL, "line 3: max_turns must be a whole number, not 1.5"),
    "judge_type": ("[agent]\nrequire_kernel = 'yes'\n" + MODEL, "line 3: require_kernel must be true"),
    "range": ("[agent]\n\nmax_turns = 0\n" + MODEL, "line 4: --max-turns must be above 0"),
    "device": ("devices = ['gpu']\n" + MODEL, "line 2: "),
    "syntax": ("name = \n" + MODEL, "line 2: "),
    "heading_syntax": ("[=]\n" + MODEL, "line 2: "),
    "override_key": (MODEL + "[[overrides]]\nrank = 2\n", "line 6: there is no key 'rank' in [overrides]; did you mean 'ranks'"),
    "override_whom": (MODEL + "[[overrides]]\nranks = 2\n", "line 5: this table needs 'problems'"),
    "suite": ("suite = 'set/level1'\n" + MODEL, "is not a checkout"),
    "no_model": ("", "there is no [[models]] table"),
    "twice": (MODEL + MODEL, "line 5: 'chat:m' is there twice"),
    "nothing_left": ("levels = [9]\n" + MODEL, "leave no problem"),
    "too_many": ("repeats = 1000000\n" + MODEL, "1000000 runs at most"),
    "deep_key": ("a." * 300_000 + "a = 1\n", "line 2: a key may have 16 parts"),
    "deep_value": ("ids = " + "[" * 300_000, "line 2: "),
}  # fmt: skip


@pytest.mark.parametrize("name", REFUSALS)
def test_a_mistake_is_refused_with_its_line(dry_run, name):
    text, says = REFUSALS[name]
    done = dry_run(TOP + text)
    assert done.status == 2
    assert says in done.json["error"]["message"]


def test_a_pattern_that_matches_nothing_is_refused(dry_run):
    assert "line 1: no file matches 'sets/*.py'" in dry_run("problems = ['sets/*.py']\n" + MODEL).err


def test_single_and_multi_rank_problems_mix(dry_run):
    overrides = "[[overrides]]\nproblems = ['set/level2/*/*.py']\nranks = 4\nset = {N = 8, causal = true}\n"
    cells = dry_run(TOP + overrides + MODEL).json["cells"]
    own = {"judge": {"ranks": 4, "set": ["N=8", "causal=True"]}}
    assert [cell["overrides"] for cell in cells] == [{}, {}, {}, own]


def test_problems_come_from_a_suite_or_from_winnow_itself(dry_run):
    done = dry_run("suite = 'set'\nvariants = ['popcorn']\nlevels = [2]\n" + MODEL)
    assert problems_of(done) == PROBLEMS[3:]
    (cell,) = dry_run("problems = ['softmax']\n" + MODEL).json["cells"]
    assert cell["problem"].endswith("winnow/problems/softmax.py")
    assert "line 1: 'sofmax' is neither" in dry_run("problems = ['sofmax']\n" + MODEL).err


def test_the_example_is_valid(cli):
    example = Path(__file__).parents[2] / "examples/sweep.toml"
    assert cli("sweep", example, "--dry-run").out.endswith("example: 4 runs, 4 to do\n")
