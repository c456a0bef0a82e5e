"""`winnow search` with real workers. tests/native/agent has its decisions, on hundreds of kernels."""

import json
import sqlite3
import subprocess

import pytest
from browser import find_browser, start_browser
from searching import QUICK, kernel, write_problem, write_script
from selenium.webdriver.common.by import By
from sweeping import WINNOW, stored_runs, wait_until

MARKUP = "</td><script>window.broken=1</script>"


def kernels_in(folder):
    if not (folder / ".winnow/lessons.md").exists():
        return 0
    with sqlite3.connect(folder / ".winnow/runs.sqlite") as database:
        return database.execute("SELECT count(*) FROM tried").fetchone()[0]


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A search that was killed once, and what the same command then printed."""
    folder = tmp_path_factory.mktemp("search")
    words = ["search", write_problem(folder), "--model", write_script(folder, MARKUP), "--out", "best.py"]
    command = [
        *WINNOW,
        *words,
        "--agents",
        "2",
        "--max-kernels",
        "8",
        "--tools",
        "basic",
        *map(str, QUICK),
        "--json",
    ]
    with subprocess.Popen(command, cwd=folder) as process:
        wait_until(lambda: kernels_in(folder) >= 4, process)
        process.kill()
    command = [word for word in command if word not in ("--out", "best.py")]  # It is remembered.
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0 and "going on with search 1" in done.stderr, done.stderr
    return folder, json.loads(done.stdout)


@pytest.mark.xdist_group("search")
def test_a_killed_search_goes_on_and_keeps_the_best(searched, cli):
    folder, result = searched
    assert (result["id"], result["ending"], result["kernels"]) == (1, "kernels", 8)
    assert (result["outcome"], result["timing"]["outcome"]) == ("correct", "faster")
    assert result["kernel_code"] == (folder / "best.py").read_text() == kernel("0 if 3 == 3 else 5")
    (listed,) = cli("runs", "--json", cwd=folder).json
    assert listed == {key: result[key] for key in listed}
    attempts = stored_runs(folder).values()
    assert [run["attempt"]["number"] for run in attempts] == list(range(1, result["attempts"] + 1))
    assert sum(run["turns"] for run in attempts) == result["turns"]
    assert (
        cli("kernels", "twice.py", "--device", "cpu", "--json", cwd=folder).json["best"] == result["best_id"]
    )
    assert "Failed with wrong_output" in (folder / ".winnow/lessons.md").read_text()
    refused = cli("run", "--resume", 2, cwd=folder)
    assert refused.status == 2 and "resume 1" in refused.err


@pytest.mark.xdist_group("search")
@pytest.mark.skipif(not find_browser(), reason="needs chromium and chromium-driver")
def test_its_page_shows_the_lineage_and_the_cost(searched, cli, tmp_path):
    folder, result = searched
    assert cli("report", "--json", cwd=folder).json["runs"] == 1
    with start_browser(tmp_path) as browser:
        browser.get((folder / ".winnow/report/runs/1.html").as_uri())
        assert "kernels tried" in browser.find_element(By.CSS_SELECTOR, "#search .panel").text
        last = browser.find_elements(By.CSS_SELECTOR, "#lineage tbody tr")[-1]
        assert last.text.startswith(result["best_id"]) and MARKUP in last.text
        assert browser.execute_script("return window.broken") is None
        last.find_element(By.LINK_TEXT, "3").click()
        assert "Plan3" in browser.page_source and browser.find_element(By.LINK_TEXT, "search 1")


def test_a_sweep_compares_a_run_with_searches_that_learn_nothing_from_it(cli, tmp_path):
    model = write_script(tmp_path)
    (tmp_path / "sweep.toml").write_text(f"""problems = ["{write_problem(tmp_path)}"]
devices = ["cpu"]
agents_per_device = 1
final_profile = false
[agent]
require_kernel = false
trials = 1
draws = "own"
tools = "basic"
[search]
agents = 1
max_kernels = 2
[[models]]
name = "first"
model = "{model}"
[[models]]
name = "second"
model = "{model}"
[[models]]
name = "single"
model = "{model}"
agents = 0
""")
    assert cli("sweep", "sweep.toml").status == 0
    runs = cli("runs", "--json").json
    assert [run["ending"] for run in runs] == ["kernels", "kernels", "script_ended"]
    first, second, _ = (run["messages"][1]["content"] for run in stored_runs(tmp_path).values())
    assert first == second and not (tmp_path / ".winnow/lessons.md").exists()
    assert [cell["outdated"] for cell in cli("sweep", "sweep.toml", "--dry-run", "--json").json["cells"]] == [
        False
    ] * 3


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["--agents", 0], "--agents"),
        (["--max-cost", 5], "--price-input"),
        (["--max-kernels", 0], "--max-kernels"),
    ],
)
def test_a_bad_budget_is_refused_before_anything_is_stored(cli, tmp_path, words, says):
    done = cli("search", write_problem(tmp_path), "--model", write_script(tmp_path), *words)
    assert done.status == 2 and says in done.err and not (tmp_path / ".winnow").exists()
