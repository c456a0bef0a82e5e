"""Layers with key-value caches, from capture through the judge to a package."""

import copy
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch
import winnow
from decoding import KERNEL, PRODUCTS, ROOM, WIDTH, Attention, Cache, Decoder, FixedLayer, generate
from test_capture import load
from test_export import assert_kernel_runs, exported
from torch import nn
from winnow._capture import uncompiled

pytestmark = pytest.mark.xdist_group("caches")

READ = ("--allow-read", Path(__file__).parent)


def captured(model, folder, device="cpu"):
    def workload():
        for prompt, fixed in ((4, True), (12, True), (4, False), (12, False)):
            generate(model, prompt, 6, fixed, device=device)

    return winnow.capture(model, "layers.1", workload=workload, out=folder)


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    return captured(Decoder().eval(), tmp_path_factory.mktemp("decoder"))


def test_a_frequent_shape_is_kept_among_rare_ones(tmp_path):
    model = nn.Sequential(nn.LayerNorm(8))

    def workload():
        for batch in (1, 3):
            for length in (8, *[1] * 7):
                model(torch.randn(batch, length, 8))

    names = load(winnow.capture(model, "0", workload=workload, out=tmp_path))
    shapes = [tuple(draw()[0].shape[:2]) for draw in names.INPUT_SETS]
    weights = dict(zip(shapes, names.INPUT_WEIGHTS, strict=True))
    assert min(weights[1, 1], weights[3, 1]) >= 7


def test_a_workload_gives_weighted_sets_and_ranges(problem):
    names = load(problem)
    assert sum(names.INPUT_WEIGHTS) == 4 * 7 and len(names.INPUT_SETS) == 10 and len(names.INPUT_RANGES) == 4
    x, _, cache, _ = names.get_inputs()
    assert len(x) == 1 and cache.layers[0] is cache.layers[2] is ...

    ends = Counter()
    for function in names.INPUT_RANGES:
        for end in (min, max):
            x, positions, cache, mask = function(lambda _, *bounds: end(bounds))  # noqa: B023
            layer = cache.layers[1]
            if mask is None:
                assert layer.length == positions[0] == (0 if layer.keys is None else len(layer.keys))
            else:
                assert torch.equal(mask, torch.arange(ROOM) <= positions[:, None])
            ends[len(x), int(positions[0])] += 1
    # A position that a mask follows may be anywhere in it.
    assert ends == {(4, 0): 2, (12, 0): 2, (1, 4): 1, (1, 17): 1, (1, 0): 1, (1, ROOM - 1): 1}


@pytest.mark.parametrize(
    ("old", "new", "code", "words"),
    [
        ("layer.update(", "copy.deepcopy(layer).update(", "input_modified", "in cache.layers[1].keys after the call"),
        ("layer.update(", "copy.copy(layer).update(", "wrong_structure", "sets cache.layers[1].length to"),
        ("        scores =", "        layer.keys = layer.keys * (1 + hasattr(layer, 'length')) if mask is None else layer.keys\n        scores =", "input_modified", "cache.layers[1].keys after the call"),
        ("        scores =", "        x = x * (positions[0] <= 40)\n        scores =", "wrong_output", "positions_start = 63"),
        ("        scores =", "        x = x * (len(x) not in (5, 11))\n        scores =", "wrong_output", "x_size_0 = "),
    ],
    ids=["no_write", "nothing_stored", "wrong_write", "late_position", "odd_length"],
)  # fmt: skip
def test_faults_in_the_cache_and_within_the_ranges_are_caught(problem, judged, old, new, code, words):
    candidate = "import copy\nproduct = nn.functional.linear\n" + KERNEL.replace(old, new)
    first = judged(problem, candidate, "--no-timing", "--trials", 1, *READ).json["findings"][0]
    assert first["code"] == code and words in first["message"], first


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def swapped(request, tmp_path_factory):
    device, folder = request.param, tmp_path_factory.mktemp("swapped")
    stock = Decoder().eval().to(device)
    arguments = captured(stock, folder, device), PRODUCTS[device] + KERNEL, *READ
    package, model = exported(folder, "decoder", *arguments, device=device), copy.deepcopy(stock)
    assert package.swap(model) == ["layers.0", "layers.1", "layers.2"]
    return package, stock, model, device


@pytest.mark.parametrize("fixed", [True, False])
def test_the_package_serves_every_layer_at_sizes_never_captured(swapped, fixed):
    package, stock, model, device = swapped
    wanted = generate(stock, 7, 9, fixed, device=device)
    assert_kernel_runs(package, lambda: generate(model, 7, 9, fixed, device=device), wanted, calls=3 * 10)


def test_a_fall_back_names_what_differed(swapped):
    package, stock, model, device = swapped
    known = Counter(package.fallbacks())
    torch.testing.assert_close(*(generate(one, 13, 6, False, device=device) for one in (model, stock)))
    reasons = {
        text.rpartition(": ")[2]: count for text, count in (Counter(package.fallbacks()) - known).items()
    }
    assert reasons == {
        "x.shape[0] is not within 4..12": 3,
        "cache.layers[index].keys.shape[0] is not within 4..17": 3,
    }


def test_a_fall_back_is_explained_by_the_same_kind_of_call(swapped, monkeypatch):
    package, _, model, device = swapped
    known = Counter(package.fallbacks())
    monkeypatch.setattr("decoding.ROOM", 32)
    generate(model, 7, 2, True, device=device)
    reasons = [text.rpartition(": ")[2] for text in Counter(package.fallbacks()) - known]
    assert reasons and all("shape" in reason and str(ROOM) in reason for reason in reasons), reasons


@pytest.mark.parametrize("fixed", [True, False])
def test_a_compiled_step_holds_the_launches_and_runs_none_of_the_package(swapped, fixed):
    package, stock, model, device = swapped
    torch.compiler.reset()
    options = {"mode": "reduce-overhead"} if device == "cuda" and fixed else {}
    step = torch.compile(
        model, fullgraph=True, backend="inductor" if device == "cuda" else "aot_eager", **options
    )
    wanted, known, files = generate(stock, 7, 5, fixed, device=device), package.fallbacks(), set()

    def watched(*arguments):
        sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
        try:
            return step(*arguments)
        finally:
            sys.setprofile(None)

    for call in (step, watched):
        torch.testing.assert_close(generate(model, 7, 5, fixed, call, device), wanted)
    assert package.fallbacks() == known and not package._package.inlining.faults
    assert files and not [file for file in files if file.startswith(str(Path(package.__file__).parent))]


class Step(nn.Module):
    def forward(self, x, keys, position):
        keys.index_copy_(0, position, x)
        return (keys * (torch.arange(ROOM) <= position)[:, None]).sum(0)


IGNORES_THE_POSITION = """
class ModelNew(Model):
    def forward(self, x, keys, position):
        keys[20] = x[0]
        return keys[:21].sum(0)
"""


def step_inputs(position):
    return torch.randn(1, WIDTH), torch.randn(ROOM, WIDTH), torch.tensor([position])


def test_calls_that_differ_in_a_position_are_kept_and_varied_between(tmp_path, judged):
    for position in (20, 5, 40):
        path = winnow.capture(Step(), "", *step_inputs(position), out=tmp_path)
    names = load(path)
    assert [int(function()[2]) for function in names.INPUT_SETS] == [20, 5, 40]
    assert [int(names.inputs_in_range(lambda _, *ends: end(ends))[2]) for end in (min, max)] == [5, 40]  # noqa: B023
    assert judged(path, IGNORES_THE_POSITION, "--no-timing", *READ).json["verdict"] == "incorrect"


def test_a_write_of_what_the_cache_holds_already_gets_the_tolerance(tmp_path, judged):
    x, keys, position = step_inputs(20)
    path = winnow.capture(Step(), "", x, keys.index_copy(0, position, x), position, out=tmp_path)
    rounds = IGNORES_THE_POSITION.replace("= x[0]", "= x[0] * (1 + 1e-6)")
    assert judged(path, rounds, "--no-timing", *READ).json["verdict"] == "correct"


@torch.no_grad()
def test_a_position_that_could_not_be_varied_is_guarded(tmp_path):
    path = winnow.capture(Step(), "", *step_inputs(20), out=tmp_path)
    package, model = exported(tmp_path, "one_place", path, IGNORES_THE_POSITION, *READ), Step()
    package.swap(model)
    torch.compiler.reset()
    for call, position, calls in (
        (model, 20, 1),
        (model, 21, 0),
        (torch.compile(model, backend="eager"), 21, 0),
    ):
        inputs = step_inputs(position)
        assert_kernel_runs(package, lambda: call(*inputs), Step()(*copy.deepcopy(inputs)), calls)  # noqa: B023
    assert "position holds other values" in package.fallback_reason(model, *step_inputs(21))


def test_a_list_that_native_code_reads_is_saved_whole(tmp_path):
    class Joining(nn.Module):
        def forward(self, cache):
            return torch.cat(cache.layers)

    path = winnow.capture(Joining(), "", Cache([torch.randn(2, 3), torch.randn(4, 3)]), out=tmp_path)
    assert [len(part) for part in load(path).get_inputs()[0].layers] == [2, 4]


def test_other_kinds_of_cache_are_added_to_an_earlier_capture(tmp_path):
    model = Decoder()
    for fixed in (True, False):
        path = winnow.capture(model, "layers.0", workload=lambda: generate(model, 3, 0, fixed), out=tmp_path)  # noqa: B023
    kinds = [type(function()[2].layers[0]).__name__ for function in load(path).INPUT_SETS]
    assert kinds == ["FixedLayer", "GrowingLayer"]


def test_a_compiled_model_is_recorded_with_the_arguments_of_its_trace(tmp_path):
    class Asking(nn.Sequential):
        def forward(self, x):
            return self[0](x.double() if torch.compiler.is_compiling() else x)

    model, x = Asking(nn.Tanh()), torch.randn(4)
    for run in (model, torch.compile(model, backend="eager")):
        path = winnow.capture(model, "0", workload=lambda: run(x), out=tmp_path)  # noqa: B023
    assert [function()[0].dtype for function in load(path).INPUT_SETS] == [torch.float32, torch.float64]
    assert not torch.compiler.is_compiling()


def test_a_call_is_told_what_a_trace_is_even_while_compiling_is_off():
    def ask():
        return torch.compiler.is_compiling(), torch.compiler.is_exporting()

    traced = torch.compile(lambda x: [x + flag for flag in ask()], backend="eager")(torch.zeros(()))
    uncompiled._questions_true_in_a_trace.cache_clear()
    with torch.compiler.set_stance("force_eager"):
        assert uncompiled.call_as_if_traced(ask, (), {}) == tuple(map(bool, traced))
    assert ask() == (False, False)


def test_a_workload_takes_the_place_of_the_arguments(tmp_path):
    cache = Cache([FixedLayer("cpu")])
    with pytest.raises(winnow.UsageError, match="either the model's arguments, or workload="):
        winnow.capture(Attention(0), "", cache, workload=print, out=tmp_path)
