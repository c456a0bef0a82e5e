"""The site in a real browser, opened as files."""

import json
import subprocess
import sys

import pytest
from browser import emulate, find_browser, start_browser
from made_up_runs import PROFILE, MadeUpStore, correct, finding, kernel_code, rejected
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

pytestmark = [
    pytest.mark.skipif(not find_browser(), reason="needs chromium and chromium-driver"),
    pytest.mark.xdist_group("browser"),
]

MARKUP = (
    """"'></pre></title><script>window.broken=1</script><img src=x onerror="window.broken=1">{{body}}&lt;"""
)
KINDS = [
    "index",
    "sweeps/nightly*",
    "variants/popcorn*",
    "models/chat-alpha*",
    "problems/index",
    "problems/2-*",
]


def write_site(store):
    subprocess.run([sys.executable, "-m", "winnow", "report", "--store", store.folder], check=True)
    return store.folder / "report"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    store = MadeUpStore(tmp_path_factory.mktemp("site") / "a store")
    best = correct(12.0, [finding("weak_baseline", line=9)])
    store.add(rejected("wrong_values"), correct(0.5), best, problem="2_Fast", profile=PROFILE)
    store.execute("UPDATE calls SET arguments = json_set(arguments, '$.trials', 3) WHERE position = 1")
    store.add(correct(3.0), problem="10_Middle")
    store.add(correct(1.01), problem="1_Even", level=2)
    store.add(rejected("input_modified"), problem="3_Wrong")
    store.add(correct(0.7), problem="2_Fast", model="chat:" + "long" * 30)
    store.add(problem="4_Open", model="chat:" + "long" * 30, finished=False, ending="")

    def marked(value):
        if isinstance(value, dict):
            return {key: marked(part) for key, part in value.items()}
        return (
            list(map(marked, value))
            if isinstance(value, list)
            else MARKUP
            if isinstance(value, str)
            else value
        )

    evaluation = {**marked(correct(2.0, [finding("x", line="1")])), "verdict": "correct", "output": MARKUP}
    columns = "name problem problem_path problem_source variant model backend precision started ending error"
    texts = dict.fromkeys([*columns.split(), "kernel_code", "system_prompt", "first_prompt", "say"], MARKUP)
    run = store.add(evaluation, evaluation, profile={**marked(PROFILE), "stalls": {MARKUP: 100}}, **texts)
    store.execute("UPDATE kernels SET id = ?1, code = ?1 || position WHERE run = ?2", MARKUP, run)
    store.execute("UPDATE calls SET name = ?1, arguments = ?1, kernel_id = ?1 WHERE run = ?2", MARKUP, run)
    return write_site(store)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with start_browser(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


class Reader:
    def __init__(self, browser, site):
        self.browser = browser
        self.site = site
        self.run = browser.execute_script

    def open(self, pattern):
        (page,) = self.site.glob(pattern + ".html")
        self.browser.get("about:blank")
        self.browser.get(page.as_uri())

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def follow(self, text):
        self.browser.find_element(By.LINK_TEXT, text).click()
        return self.find("h1").text

    def texts(self, selector):
        """Of the elements that can be seen."""
        script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.run(script + ".map(e => e.textContent)", selector)

    def facts(self, scope):
        return dict(zip(self.texts(f"{scope} dt"), self.texts(f"{scope} dt + dd"), strict=True))

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def wait_for(self, condition):
        return WebDriverWait(self.browser, 120, 0.1).until(lambda _: condition())


@pytest.fixture
def reader(chromium, site):
    emulate(chromium, 1280, "light")
    yield Reader(chromium, site)
    assert chromium.get_log("browser") == []  # No script error, missing file or blocked load.


def test_every_page_is_reached_by_links_loads_only_the_site_and_keeps_markup_as_text(reader, site):
    reader.browser.get("about:blank")
    reader.browser.get_log("performance")
    seen, waiting = set(), {(site / "index.html").as_uri()}
    while waiting:
        page = waiting.pop()
        seen.add(page)
        reader.browser.get(page)
        links, lost_anchors, intruders = reader.run("""
            const links = [...document.querySelectorAll("a")].map(a => a.getAttribute("href"));
            return [links.map(href => new URL(href, location).href.split("#")[0]),
                    links.filter(href => href[0] == "#" && !document.getElementById(href.slice(1))),
                    document.querySelectorAll("img,body script,[onerror]").length + (window.broken ?? 0)]""")
        assert (lost_anchors, intruders) == ([], 0), page
        waiting |= set(links) - seen
    assert seen == {page.as_uri() for page in site.rglob("*.html")}

    events = [json.loads(entry["message"])["message"] for entry in reader.browser.get_log("performance")]
    loads = {e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"}
    assert (site / "assets/site.css").as_uri() in loads
    assert all(url.startswith((site.as_uri(), "data:")) for url in loads)

    reader.open("runs/7")
    reader.find("#unfold").click()
    for selector in ("h1", ".reasoning", ".arguments", "#final-code", "#stalls dt", ".findings .prose"):
        assert set(reader.texts(selector)) == {MARKUP}, selector
    assert reader.browser.title.startswith(MARKUP)


def test_links_lead_down_to_a_run_and_back_up(reader):
    reader.open("index")
    for name in ("nightly", "popcorn", "chat:alpha"):
        assert reader.follow(name) == name
    assert reader.follow("incorrect") == "3_Wrong"
    for name in ("chat:alpha", "popcorn", "nightly"):
        assert reader.follow(name) == name
    reader.follow("2_Fast")
    assert reader.texts("#best summary b") == ["12.0×", "0.700×"]
    assert reader.texts("#best pre") == [kernel_code(2)]


def test_the_matrix_sorts_and_filters_by_keyboard(reader):
    def problems():
        return reader.texts("#matrix td:first-child a")

    reader.open("sweeps/nightly*")
    assert problems() == ["2_Fast", "3_Wrong", "4_Open", "10_Middle", "1_Even"]
    reader.press("/", Keys.TAB, Keys.TAB, Keys.ENTER)
    assert problems() == ["1_Even", "2_Fast", "3_Wrong", "4_Open", "10_Middle"]
    reader.press(Keys.TAB, Keys.TAB, Keys.ENTER)
    assert reader.texts("#matrix th[aria-sort=descending]") == ["chat:alpha"]
    assert problems() == ["2_Fast", "10_Middle", "1_Even", "3_Wrong", "4_Open"]
    reader.press(Keys.SPACE)
    assert problems() == ["3_Wrong", "1_Even", "10_Middle", "2_Fast", "4_Open"]

    reader.press("/", "-WEAK ×")
    assert problems() == ["1_Even", "10_Middle"]
    reader.browser.refresh()
    assert (problems(), reader.texts("#matrix output")) == (["1_Even", "10_Middle"], ["2 of 5 rows"])

    reader.open("models/chat-alpha*")
    reader.press("/", "correct")
    assert reader.texts("#runs td:first-child") == ["1", "2", "3"]


def test_a_runs_page_has_its_figures_and_plots(reader):
    reader.open("runs/1")
    cards = reader.facts(".cards")
    assert (cards["Speedup"].split()[0], cards["Kernel"].split()[:2]) == ("12.0×", ["5.00", "µs"])
    facts = reader.facts(".grid")
    assert (facts["Turns"], facts["Tokens"]) == ("3 of 15", "7,200 6,000 in, 1,200 out")
    assert facts["Seed"] == str(2**64 - 1)
    assert reader.texts("#timing-table tbody tr:first-child td") == [
        "Kernel",
        "5.05 µs",
        "5.00 µs",
        "0.100 µs",
        "200",
    ]
    assert reader.texts("#turn-1 summary .badge") == ["run_correctness failed"]

    def middle(selector):
        box = reader.find(selector).rect
        return box["y"] + box["height"] / 2

    slow, fast = (middle(f"#progress svg a[href='#kernel-{n}'] circle") for n in (2, 3))
    assert slow < middle("#progress svg .s1 path") < fast  # The reference lies between them.
    assert middle("#roofline svg .s1 circle") > middle("#roofline svg .s3 path")
    assert reader.texts("#stalls dt") == ["long scoreboard", "wait", "not selected", "drain"]
    assert reader.find("#stalls rect").rect["width"] == pytest.approx(
        reader.find("#stalls svg").rect["width"] * 0.75, abs=1
    )


def test_what_was_not_measured_is_absent_with_a_reason(reader):
    reader.open("runs/4")
    assert set(reader.facts(".cards").values()) == {"only a correct kernel is timed"}
    assert reader.facts("#measurements")["Largest absolute error"] == "no outputs were compared"
    assert "only a correct kernel is profiled" in reader.find("#profile").text
    reader.open("runs/6")
    assert reader.facts(".grid")["Tokens"] == "not reported"


def test_code_is_coloured_compared_and_linked(reader):
    reader.open("runs/1")
    reader.follow("line 9")
    assert reader.texts(".line.marked") == [kernel_code(2).splitlines(keepends=True)[8]]
    assert {"import", "__global__"} <= set(reader.texts("#final-code .t-keyword"))
    assert reader.texts("#final-code") == [kernel_code(2)]

    assert reader.texts(".diff") == []
    reader.find("#kernels-table a[href='#kernel-3']").send_keys(Keys.ENTER)
    added = reader.wait_for(lambda: reader.texts("#kernel-3 ins .line"))
    old, new = (kernel_code(version).splitlines(keepends=True) for version in (1, 2))
    assert added == [line for line in new if line not in old]
    assert reader.texts("#kernel-3 del .line") == [line for line in old if line not in new]

    reader.find("#turn-1 > summary").send_keys(Keys.ENTER)
    assert reader.texts("#turn-1 .reasoning") == ["Trying wider blocks."]
    reader.find("#unfold").click()
    assert reader.texts(".arguments") == ['{"trials":3}']  # The code is not repeated in each call.


def test_no_page_is_wider_than_a_phone(reader):
    emulate(reader.browser, 360, "light")
    for page in [*KINDS, "runs/1", "runs/6", "runs/7"]:
        reader.open(page)
        reader.run("for (const fold of document.querySelectorAll('details')) fold.open = true")
        assert reader.run("const r = document.documentElement; return r.scrollWidth - r.clientWidth") == 0, (
            page
        )


def test_the_theme_follows_the_system_until_the_reader_chooses(reader):
    def is_dark():
        return reader.run("return getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128")

    reader.open("index")
    assert not is_dark()
    emulate(reader.browser, 1280, "dark")
    assert is_dark()
    reader.find("#theme").click()
    reader.open("runs/1")
    assert not is_dark()
    reader.run("localStorage.clear()")


def test_an_open_page_follows_a_running_run_and_keeps_its_folds(reader, tmp_path):
    store = MadeUpStore(tmp_path / "store")
    store.add(correct(2.0), finished=False)
    reader.site = write_site(store)
    reader.open("runs/1")
    reader.wait_for(lambda: reader.run("return firstRevision"))
    reader.find("#turn-1 > summary").click()
    store.execute("UPDATE turns SET reasoning = 'a later thought'")
    store.execute("UPDATE runs SET stamp = 1, finished = 1")
    write_site(store)
    reader.wait_for(lambda: reader.texts(".reasoning") == ["a later thought"])
