import pytest
import torch
import winnow
from known_causes import GUIDES

# No size is a multiple of a tile, and every loop goes round more often than it has stages.
SMALL_SIZES = {
    "attention": ("heads=3", "queries=150", "keys=330"),
    "gathers": ("pairs=1001", "width=104"),
    "hopper": ("M=2200", "N=2088", "K=328"),  # More tiles than SMs.
    "matvec": ("rows=101", "columns=2504"),
    "products": ("M=200", "N=298", "K=328"),
    "reductions": ("rows=37", "columns=3000"),
    "scans": ("rows=37", "columns=2504"),
}
TILED_FOR_HOPPER = ("attention", "hopper", "products")
LANGUAGES = ("triton", "cuda")
DEFAULT_RESULT_BYTES = 20_000


@pytest.mark.gpu
@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("topic", SMALL_SIZES)
def test_a_guides_kernel_is_correct(judged, topic, language):
    major, _ = torch.cuda.get_device_capability()
    if major < 8 or (topic in TILED_FOR_HOPPER and major != 9):
        pytest.skip("this GPU may lack the instructions or the shared memory")
    sizes = [word for size in SMALL_SIZES[topic] for word in ("--set", size)]
    kernel = (GUIDES / topic / f"in_{language}.py").read_text()
    options = (*sizes, "--no-timing", "--require-kernel", "--trials", "1")
    done = judged(GUIDES / topic / "problem.py", kernel, *options, device="cuda")
    assert done.json["verdict"] == "correct", done.out


def test_every_guide_is_listed_and_has_its_kernels_judged(cli):
    listed = cli("guide", "--json").json["guides"]
    assert [guide["topic"] for guide in listed] == sorted(SMALL_SIZES)
    assert {"topic": "scans", "title": "Scans"} in listed


@pytest.mark.parametrize("topic", SMALL_SIZES)
def test_a_guide_reaches_a_model_whole(cli, topic):
    text = cli("guide", topic).out
    for name in ("guide.md", "problem.py", "in_triton.py", "in_cuda.py"):
        assert (GUIDES / topic / name).read_text() in text
    assert len(text.encode()) < DEFAULT_RESULT_BYTES


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_tool_and_the_command_give_the_same(cli, language):
    with winnow.Judge(devices=["cpu"]) as judge:
        answer = winnow.Toolbox("softmax", judge=judge).call(
            "read_guide", {"topic": "scans", "language": language}
        )
    assert answer.status == "ok" and list(answer.result["kernels"]) == [language]
    assert answer.result == cli("guide", "scans", "--language", language, "--json").json
    assert answer.text == cli("guide", "scans", "--language", language).out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["softmax"], "the topics are attention, gathers"),
        (["../guides/scans"], "there is no guide"),
        (["scans", "--language", "cpp"], "kernels in triton and cuda"),
    ],
)
def test_an_unknown_name_gets_the_known_ones(cli, words, said):
    done = cli("guide", *words)
    assert done.status == 2 and said in done.err


@pytest.mark.parametrize("topic", SMALL_SIZES)
def test_the_static_check_finds_nothing_in_a_guide(cli, topic):
    for language in LANGUAGES:
        assert cli("check", GUIDES / topic / f"in_{language}.py", "--json").json["findings"] == []
