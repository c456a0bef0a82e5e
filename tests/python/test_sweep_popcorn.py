"""PopcornBench's sweep files, against a small checkout with its layout."""

import pytest
from corpus import BLEND, slowed
from model_apis import Reply
from model_server import KEY, ModelServer
from sweeping import stored_runs

MODEL = "[[models]]\nname = 'm'\nbase_url = 'http://127.0.0.1:9/v1'\napi_key_env = 'M_KEY'\n"
FILES = [
    *(f"level1/{variant}/{id}_P.py" for variant in ("original", "popcorn") for id in (1, 2, 10)),
    *(f"level2/{variant}/{id}_P.py" for variant in ("original", "popcorn", "popcorn2") for id in (1, 2)),
    *(f"level5/{folder}/{id}_T.py" for folder in ("hardware_translation_stub", "oracle") for id in ("01", "02")),
]  # fmt: skip
TRANSLATION = """[run]
levels = [5]
variants = ['hardware_translation_stub']
prompt_option = 'hardware_translation'
source_kernel_dir = 'KernelBench/level5/a100'
hardware_translation_io_dir = 'KernelBench/level5/io'
hardware_translation_oracle_dir = 'KernelBench/level5/oracle'
"""


@pytest.fixture
def checkout(tmp_path):
    extras = {"level5/a100/01_T.cu": "__global__ void old() {}", "level5/io/01_T.toml": "distributed_world_size = 2"}  # fmt: skip
    for name, text in {**dict.fromkeys(FILES, slowed(BLEND.source)), **extras}.items():
        path = tmp_path / "popcorn/KernelBench" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (tmp_path / "popcorn/configs").mkdir()
    return tmp_path / "popcorn"


@pytest.fixture
def dry_run(cli, checkout):
    def run(text):
        (checkout / "configs/sweep.toml").write_text(text)
        return cli("sweep", checkout / "configs/sweep.toml", "--dry-run", "--json")

    return run


def problems_of(done):
    return [cell["problem"].partition("/KernelBench/level")[2][:-5] for cell in done.json["cells"]]


BOTH = "levels = [1, 2]\nvariants = ['original', 'popcorn']\nproblem_subset = [1]\n"


@pytest.mark.parametrize(
    ("keys", "chosen"),
    [
        ("levels = [1]\nproblem_subset = []", "1/original/1 1/original/2 1/original/10"),
        ("levels = [1]\nvariant = 'popcorn'\nproblem_subset = [10, 99]", "1/popcorn/10"),
        (BOTH + "problem_subset_by_level = {1 = [2]}", "1/original/2 2/original/1 1/popcorn/2 2/popcorn/1"),
        (
            BOTH + "problem_subset_by_level = {1 = [2]}\n[run.problem_subset_by_variant_level.popcorn]\n1 = [10]",
            "1/original/2 2/original/1 1/popcorn/10 2/popcorn/1",
        ),
        ("levels = [2]\nvariants = ['popcorn', 'popcorn2']", "2/popcorn/1 2/popcorn2/1 2/popcorn2/2"),
        ("levels = [1, 2]\nvariants = ['popcorn']\n[parallelism]\nmulti_gpu = true", "2/popcorn/2"),
    ],
)  # fmt: skip
def test_problems_are_chosen_as_popcornbench_does(dry_run, keys, chosen):
    assert problems_of(dry_run(f"[run]\n{keys}\n{MODEL}")) == chosen.split()


def test_the_checkout_may_be_named(cli, checkout, tmp_path):
    (tmp_path / "away.toml").write_text("[run]\nlevels = [1]\n" + MODEL)
    assert "--suite DIR" in cli("sweep", "away.toml", "--dry-run").err
    named = cli("sweep", "away.toml", "--dry-run", "--suite", checkout)
    assert named.out.splitlines()[0].split(None, 1) == ["new", "m | level1/original/1_P.py | 1"]
    assert cli("sweep", "../away.toml", "--dry-run", cwd=checkout).out == named.out


def test_every_key_without_its_effect_is_named(dry_run):
    done = dry_run(
        "[run]\nlevels = [1]\ngpu_arch = ['Hopper']\nnum_correct_trials = 1\nsubmit_num_correct_trials = 3\n"
        "[agent]\nmax_turn = 3\n[notes]\nby = 'me'\n" + MODEL + "api_kind = 'openai_chat'\nreasoning_effort = 'low'\n"
    )  # fmt: skip
    assert [(note["line"], note["key"], note["in_part"]) for note in done.json["ignored"]] == [
        (3, "gpu_arch", False),
        (5, "submit_num_correct_trials", True),
        (7, "max_turn", False),
        (9, "by", False),
        (15, "reasoning_effort", False),
    ]
    assert "line 3: 'gpu_arch' is ignored: it is read from the device" in done.err
    assert "did you mean 'max_turns'" in done.err


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("[run]\n" + MODEL, "[run] needs 'levels'"),
        ("[run]\nlevels = [7]\n" + MODEL, "has no level 7"),
        ("[run]\nlevels = [1]\nproblem_subset = [99]\n" + MODEL, "leave no problem"),
        ("[run]\nlevels = [1]\nprecision = 'fp8'\n" + MODEL, "line 3: 'precision' must be one of fp32"),
        ("[run]\nlevels = [1]\ntools = 'compile_kernl'\n" + MODEL, "line 3: --tools"),
        ("[run]\nlevels = [1]\nproblem_subset_by_level = {one = [1]}\n" + MODEL, "line 3: 'problem_subset_by"),
        ("[run]\nlevels = [1]\n[agent]\nturn_delay_s = -1\n" + MODEL, "line 4: 'turn_delay_s' must be"),
        ("[run]\nlevels = [1]\n" + MODEL + MODEL, "line 7: 'm' is there twice"),
        ("[run]\nlevels = [1]\n", "there is no [[models]] table"),
        (TRANSLATION + MODEL, "has no 02_T{.py,.cu,.cuh}"),
    ],
)  # fmt: skip
def test_a_mistake_is_refused_with_its_cause(dry_run, text, says):
    done = dry_run(text)
    assert (done.status, says in done.err) == (2, True), done.err


def test_hardware_translation_ports_a_kernel_against_the_oracle(dry_run, checkout):
    done = dry_run(TRANSLATION + "problem_subset = [1]\n[parallelism]\nmulti_gpu = true\n" + MODEL)
    (cell,) = done.json["cells"]
    root = checkout / "KernelBench/level5"
    assert cell["problem"] == str(root / "oracle/01_T.py")
    assert cell["overrides"] == {"agent": {"start_from": str(root / "a100/01_T.cu")}, "judge": {"ranks": 2}}


def test_a_file_runs_with_the_meaning_of_its_keys(cli, checkout):
    reply = Reply("", [("submit_kernel", {"kernel_code": BLEND.candidate()})])
    with ModelServer("openai", [reply]) as server:
        (checkout / "configs/sweep.toml").write_text(f"""[run]
name = "theirs"
runs_dir = "runs"
levels = [1]
problem_subset = [2]
backend = "cpp"
precision = "fp32"
timing_method = "cuda_event"
num_correct_trials = 2
num_perf_trials = 70
tools = "submit_kernel"
[agent]
max_turns = 1
max_tool_calls = 1
reasoning_effort = "low"
tool_output_context_max_chars = 9000
dynamic_eval_timeout = true
submit_timeout_k = 12
eval_torchrun_timeout_s = 200
[parallelism]
num_gpu_devices = 8
agents_per_gpu = 1
worker_timeout_s = 900
[report]
serve_port = 0
[[models]]
name = "label"
deployment_name = "m"
base_url = "{server.url}/"
api_key_env = "M_KEY"
tpm = 1000000
""")
        words = ["sweep", "configs/sweep.toml", "--device", "cpu", "--no-require-kernel"]
        done = cli(*words, cwd=checkout, env={"M_KEY": KEY})
    assert done.status == 0, done.err
    assert "The report is at http://127.0.0.1:" in done.err
    (request,) = server.requests
    assert (request["model"], request["reasoning"]["effort"]) == ("m", "low")
    assert [tool["name"] for tool in request["tools"]] == ["submit_kernel"]

    (run,) = stored_runs(checkout, "--store", "runs/winnow").values()
    assert (run["name"], run["model"], run["level"], run["outcome"]) == ("theirs", "label", 1, "correct")
    assert min(run["timing"][side]["samples"] for side in ("candidate_us", "reference_us")) >= 70
    judge = {"trials": 2, "timer": "events", "precision": "fp32", "timeout": 200, "timeout_scale": 12}
    agent = {"max_seconds": 900, "max_result_bytes": 9000, "hide_speedup": True, "max_tool_calls": 1}
    assert judge.items() <= run["settings"]["judge"].items()
    assert agent.items() <= run["settings"]["agent"].items()
