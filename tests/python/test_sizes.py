"""--set, --fit and --vary-shapes, through the real command."""

import pytest


def module(name, forward, init="pass", arguments=""):
    return (
        f"import torch\nclass {name}(torch.nn.Module):\n"
        f"    def __init__(self{arguments}):\n        super().__init__()\n        {init}\n"
        f"    def forward(self, x):\n        return {forward}\n"
    )


def problem(constants, shape, forward="x * 2", init="pass", draw="torch.randn"):
    return f"{constants}\n{module('Model', forward, init)}def get_inputs():\n    return [{draw}({shape})]\n"


def changes(result):
    return {size["name"]: size["to"] for size in result["sizes"]}


@pytest.fixture
def audited(cli, tmp_path, server_environment):
    def run(text, *options):
        (tmp_path / "problem.py").write_text(text)
        words = [
            "audit",
            "problem.py",
            "--json",
            "--device",
            "cpu",
            "--trials",
            1,
            "--draws",
            "own",
            *options,
        ]
        return cli(*words, env=server_environment).json["problems"][0]

    return run


def codes(report):
    return [finding["code"] for finding in report["findings"]]


def test_both_sides_see_what_is_set(judged):
    text = problem("rows = 2048 * 4\nshape = (rows, 2 * rows)", "shape", "x * rows")
    done = judged(text, module("ModelNew", "x * (shape[1] // 2)"), "--set", "rows=6")
    assert done.json["verdict"] == "correct"
    assert done.json["timing"]["inputs"] == "float32[6, 12]"
    assert done.json["sizes"] == [{"name": "rows", "from": "2048 * 4", "to": "6"}]
    assert done.json["comparable"] is False


@pytest.mark.parametrize(
    ("setting", "words"),
    [("row=3", "did you mean 'rows'"), ("rows=exit()", "must be a literal"), ("rows[0]=1", "no item")],
)
def test_a_bad_setting_is_named(judged, setting, words):
    done = judged(problem("rows = 4", "rows"), module("ModelNew", "x * 2"), "--set", setting)
    assert done.status == 2
    assert words in done.err


CONVOLUTION = problem(
    "batch_size = 4096\nchannels = 3072\nheight = width = 4096\nkernel_size = 7\ngroups = 12",
    "batch_size, channels, height, width",
    "self.conv(x)",
    "self.conv = torch.nn.Conv2d(channels, channels, kernel_size, groups=groups)",
)


def test_fit_brings_petabytes_down_and_keeps_the_operator(audited):
    report = audited(CONVOLUTION, "--fit-mb", 40)
    assert codes(report) == []
    assert changes(report).keys() == {"batch_size", "channels", "height", "width"}
    assert int(changes(report)["channels"]) % 12 == 0
    assert changes(audited(CONVOLUTION + "\n", "--fit-mb", 40)) == changes(report)


def test_fit_leaves_what_fits_and_what_is_set(audited):
    text = problem("batch_size = 256\nfeatures = 256", "batch_size, features")
    assert audited(text, "--fit")["sizes"] == []
    assert changes(audited(text, "--fit-mb", 8, "--set", "batch_size=256")) == {"features": "64"}


@pytest.mark.parametrize(
    ("norm", "shape", "kept"),
    [
        ("GroupNorm(128, features)", "8, features", ("features", 1024)),
        ("BatchNorm1d(512)", "batch_size, 512", ("batch_size", 8)),
    ],
)
def test_fit_leaves_a_norm_something_to_normalise(audited, norm, shape, kept):
    text = problem("batch_size = 64\nfeatures = 4096", shape, "self.norm(x)", f"self.norm = torch.nn.{norm}")
    (finding,) = audited(text, "--fit-mb", 0.1)["findings"]
    assert finding["message"].endswith(f"-> {kept[1]}")
    assert kept[0] in finding["message"]


def test_fit_counts_intermediates(audited):
    text = problem("points = 1 << 16", "points", "(x[:, None] - x).abs().sum(1)")
    assert changes(audited(text, "--fit-mb", 64)) == {"points": "1024"}


def test_fit_copes_with_a_reference_that_reads_values(audited):
    text = problem("n = 10**11", "n", "x * int(x[x > 0].max() > 0)")
    report = audited(text, "--fit-mb", 16)
    assert codes(report) == []
    assert 10_000 < int(changes(report)["n"]) < 100_000


def test_fit_says_when_it_cannot(audited):
    report = audited(problem("scale_factor = 2", "1000, 1000"), "--fit-mb", 16)
    assert codes(report) == ["cannot_fit"]
    assert "No module-level constant" in report["findings"][0]["message"]


def test_a_problem_that_is_too_large_points_to_fit(audited):
    (finding,) = audited(CONVOLUTION)["findings"]
    assert finding["code"] == "out_of_memory"
    assert "--fit" in finding["remedy"]


SOFTMAX = problem("batch_size = 16\nfeatures = 64\naxis = 1", "batch_size, features", "x.softmax(axis)")


def test_a_general_kernel(judged):
    result = judged(SOFTMAX, module("ModelNew", "x.log_softmax(1).exp()"), "--vary-shapes").json
    assert result["other_shapes"]["outcome"] == "general"
    widths = [int(changes(shape).get("features", 64)) for shape in result["other_shapes"]["tried"]]
    assert min(widths) < 64 < max(widths)
    assert any(width % 2 for width in widths)
    assert result["comparable"]


def test_a_specialised_kernel_keeps_its_verdict(judged):
    done = judged(SOFTMAX, module("ModelNew", "x.view(-1, 64).softmax(1)"), "--vary-shapes")
    assert (done.status, done.json["verdict"]) == (0, "correct")
    assert done.json["other_shapes"]["outcome"] == "specialised"
    for shape in done.json["other_shapes"]["tried"]:
        assert (shape["verdict"] == "correct") == ("features" not in changes(shape))


def test_sizes_on_which_the_reference_fails_are_skipped(judged):
    forward = "x.view(len(x), 8, -1).sum(1)"
    text = problem("batch_size = 4\nfeatures = 64", "batch_size, features", forward)
    other = judged(text, module("ModelNew", forward), "--vary-shapes").json["other_shapes"]
    assert other["outcome"] == "general"
    assert any("features" in changes(shape) for shape in other["tried"])


def test_nothing_to_vary(judged):
    done = judged(
        problem("divisor = 16", "8, 8", "x / divisor"), module("ModelNew", "x / 16"), "--vary-shapes"
    )
    assert done.json["other_shapes"] is None
    assert "shapes_not_varied" in done.codes("note")
