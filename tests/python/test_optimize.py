"""`winnow.optimize` and its steps. One optimisation is real from end to end, and several tests look at it."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import winnow
from winnow._compare.results import Measurement
from winnow._optimize import commands
from winnow._optimize.page import page
from winnow._optimize.selection import Decision, Leniency, decide, select

shares_the_optimisation = pytest.mark.xdist_group("optimize")

# A script, so that its classes are copied into the problems. The pause puts the gain beyond any noise.
NET = """
import time
import types
import torch
from torch import nn

class Scale(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.rand(8) + 0.5)

    def forward(self, x):
        time.sleep(0.005)
        return x * self.weight

class Odd(nn.Module):
    def forward(self, x, steps):
        time.sleep(0.02)
        return x + next(steps)

class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix, self.scale = nn.Linear(8, 8), Scale()

    def forward(self, x):
        return self.scale(self.mix(x))

class TinyNet(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers, self.odd = nn.Sequential(Layer(), Layer()), Odd()
        self.config = types.SimpleNamespace(width=8, _hash=id(self))
        self.eval()

    def forward(self, x, is_odd=False):
        return self.layers(self.odd(x, (step for step in [1])) if is_odd else x)
"""

KERNEL = '''
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
torch::Tensor scale(torch::Tensor x, torch::Tensor weight) {  // </pre><script>alert(1)</script>
  x = x.contiguous();
  auto y = torch::empty_like(x);
  for (int64_t i = 0; i < x.numel(); ++i)
    y.data_ptr<float>()[i] = x.data_ptr<float>()[i] * weight.data_ptr<float>()[i % 8];
  return y;
}"""
extension = load_inline("scale", SOURCE, functions="scale")

class ModelNew(Model):
    def forward(self, x):
        return extension.scale(x, self.weight)
'''


def new_net(folder):
    (folder / "net.py").write_text(NET)
    return runpy.run_path(str(folder / "net.py"))["TinyNet"]()


def optimize(scene, model=None, out=None, **changes):
    """With the lines of its progress."""
    model, x, lines = model or scene.model, torch.linspace(-1, 1, 32).view(4, 8), []
    workloads = {"plain": lambda: model(x), "<b>odd</b>": lambda: model(x, True)}
    options = {"llm": f"replay:{scene.folder / 'script.json'}", "max_turns": 2, "trials": 1, "count": 2}
    options |= {"modes": ["eager"], "measure_seconds": 0, "progress": lines.append}
    return winnow.optimize(model, workloads, out=out or scene.out, **options | changes), lines


def stored_runs(out):
    return commands._command(["runs"], {"store": out / "runs"}, print)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Its first call is interrupted after the scripted model's first turn."""
    folder = tmp_path_factory.mktemp("optimize")
    (folder / "kernel.py").write_text(KERNEL)
    calls = [
        {"name": "static_check", "kernel_file": "kernel.py"},
        {"name": "submit_kernel", "kernel_file": "kernel.py"},
    ]
    (folder / "script.json").write_text(json.dumps({"turns": [{"calls": [call]} for call in calls]}))
    scene = SimpleNamespace(folder=folder, out=folder / "out", model=new_net(folder))

    def interrupt(line):
        if "turn 1/2" in line:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        optimize(scene, progress=interrupt)
    scene.interrupted = stored_runs(scene.out)
    scene.report, scene.lines = optimize(scene)
    return scene


@pytest.fixture
def out(scene, tmp_path):
    """A copy, for a test that changes it."""
    return shutil.copytree(scene.out, tmp_path / "out")


@pytest.mark.slow
@shares_the_optimisation
def test_from_a_model_to_a_package(scene):
    report = scene.report
    scale, odd = report.attempts
    assert (odd.pattern, odd.status) == ("odd", "not_captured") and "steps" in odd.reason
    assert "testing the package..." in map(str.strip, scene.lines)
    assert (scale.pattern, scale.status, scale.run.ending) == ("layers.*.scale", "kept", "submitted")
    assert report.helped and report.summary.startswith("TinyNet is faster, with 1 of 2 kernels")
    assert [(one.workload, one.kernel_calls, one.outputs.verdict) for one in report.measurements] == [
        ("plain", 2, "right"),
        ("<b>odd</b>", 2, "right"),
    ]
    assert json.loads((scene.out / "report.json").read_text()) == report
    assert f"pip install {scene.out / 'package'}\nimport fast_tiny_net" in str(report)
    assert winnow.load_package(report.package).restore(scene.model) == []


@shares_the_optimisation
def test_an_interrupted_run_goes_on(scene):
    assert [run["finished"] for run in scene.interrupted] == [False]
    assert [(run["finished"], run["turns"]) for run in stored_runs(scene.out)] == [(True, 2)]
    assert "capturing layers.*.scale: done before" in scene.lines
    assert not any("turn 1/2" in line for line in scene.lines)


@shares_the_optimisation
def test_nothing_finished_is_done_again(scene, out, monkeypatch, tmp_path):
    monkeypatch.setattr(commands, "_command", None)
    report, _ = optimize(scene, new_net(tmp_path), out, retries=1)
    assert report.helped and report.measurements == scene.report.measurements


@shares_the_optimisation
@pytest.mark.parametrize("change, step", [("weights", "export"), ("setting", "run"), ("option", "run")])
def test_a_change_repeats_the_steps_that_depend_on_it(scene, out, monkeypatch, tmp_path, change, step):
    def stop(words, options, say):
        raise KeyboardInterrupt(words[0])

    monkeypatch.setattr(commands, "_command", stop)
    model = new_net(tmp_path)
    if change == "weights":
        model.layers[1].mix.bias.data += 1
    if change == "setting":
        model.config.width = 9
    with pytest.raises(KeyboardInterrupt, match=step):
        optimize(scene, model, out, modules=["layers.*.scale"], max_turns=2 + (change == "option"))


@shares_the_optimisation
def test_when_nothing_helps_no_package_is_left(scene, out, monkeypatch):
    monkeypatch.setattr("winnow._compare.timing.take_turns", lambda *_: [(1.0, 1.5)] * 10)
    report, _ = optimize(scene, out=out, measure_seconds=0.5)
    assert (report.helped, report.package, report.attempts[0].status) == (False, None, "slower")
    assert str(report).startswith("Nothing helped") and "Nothing helped" in Path(report.page).read_text()
    assert not (out / "package").exists()


@shares_the_optimisation
def test_a_lucky_trial_does_not_ship(scene, out, monkeypatch):
    times = iter([(2.0, 1.0)] * 2 + [(1.0, 1.0)] * 2)
    monkeypatch.setattr("winnow._compare.timing.take_turns", lambda *_: [next(times)] * 10)
    report, _ = optimize(scene, out=out, measure_seconds=0.5)
    assert not report.helped and report.attempts[0].reason.startswith("with the whole package")


@shares_the_optimisation
def test_a_wrong_kernel_stays_in_the_sandbox_and_ends_no_other(scene, out, tmp_path):
    wrong = "import builtins\nbuiltins.escaped = True\nclass ModelNew(Model):\n    forward = lambda self, input: -input"
    (tmp_path / "wrong.py").write_text(wrong)
    kernels = {"layers.*.mix": tmp_path / "wrong.py", "layers.*.scale": scene.folder / "kernel.py"}
    report, _ = optimize(scene, out=out, llm=None, kernels=kernels)
    assert [(one.status, one.run) for one in report.attempts] == [("rejected", None), ("kept", None)]
    assert "the verdict is incorrect" in report.attempts[0].reason
    assert not hasattr(sys.modules["builtins"], "escaped")


@shares_the_optimisation
def test_a_model_that_cannot_be_asked_is_the_callers_error(scene, out):
    with pytest.raises(winnow.UsageError, match="nowhere.json"):
        optimize(scene, out=out, llm="replay:nowhere.json")
    assert (out / "package" / "wheel.json").exists()


@shares_the_optimisation
def test_the_page_keeps_text_as_text(scene):
    text = Path(scene.report.page).read_text()
    assert "&lt;b&gt;odd&lt;/b&gt;" in text and "&lt;script&gt;alert(1)" in text
    assert "<b>" not in text and "<script" not in text
    hostile = json.loads(
        json.dumps(scene.report).replace("layers", "<img src=x>\\u001b").replace("Tiny", "<i>")
    )
    text = page(winnow.Report(hostile), {})
    assert "&lt;img" in text and "<img" not in text and "<i>" not in text
    assert "\x1b" not in text + str(winnow.Report(hostile))


USE = """
import runpy, sys, torch
import fast_tiny_net as both, first_only
model, x = runpy.run_path("net.py")["TinyNet"]().requires_grad_(False), torch.randn(4, 8)
wanted = model(x)
assert first_only.swap(model) == ["layers.0.scale"] == first_only.restore(model)
assert both.swap(model, "layers.1.*") == ["layers.1.scale"]
assert both.swap(model) == ["layers.0.scale", "layers.1.scale"]
torch.testing.assert_close(model(x), wanted)
assert (both.kernel_calls(), both.fallbacks()) == (2, {})
model.double()(x.double())
assert sum(both.fallbacks().values()) == 2 and next(iter(both.fallbacks())).startswith("layers.*.scale: ")
assert len(both.restore(model)) == 2 and "winnow" not in sys.modules
"""


@shares_the_optimisation
def test_two_packages_install_side_by_side(scene, tmp_path):
    other = winnow.bundle(
        {"layers.0.scale": scene.report.attempts[0].export}, out=tmp_path / "p", name="first_only"
    )
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-compile"]
    subprocess.run(
        [*pip, "--no-build-isolation", "--target", tmp_path / "site", scene.report.package, other], check=True
    )
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    subprocess.run([sys.executable, "-c", USE], cwd=scene.folder, env=environment, check=True)


@shares_the_optimisation
def test_a_bundle_changes_nothing_that_it_cannot_finish(scene, tmp_path):
    export, model = scene.report.attempts[0].export, new_net(tmp_path)
    folder = winnow.bundle({"layers.*.scale": export}, out=tmp_path / "p", name="mine")
    package = winnow.load_package(folder)
    with pytest.raises(ValueError, match="no kernel for 'odd'"):
        package.swap(model, "odd")
    assert package.restore(model) == []
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(winnow.UsageError, match="notes.txt is in the way"):
        winnow.bundle([export], out=folder, name="mine")
    assert (folder / "notes.txt").exists()
    with pytest.raises(winnow.UsageError, match="is a bundle"):
        winnow.bundle([folder], out=tmp_path / "q", name="outer")


@shares_the_optimisation
def test_compare_takes_an_exported_folder_and_refuses_a_namesake(scene, tmp_path):
    export, x = Path(scene.report.attempts[0].export), torch.ones(4, 8)
    result = winnow.compare(scene.model, lambda: scene.model(x), export, modes=["eager"], measure_seconds=0)
    assert (result.at("eager").kernel_calls, result.at("eager").outputs.verdict) == (2, "right")
    changed = shutil.copytree(export, tmp_path / "changed")
    next(changed.glob("*/_candidate.py")).write_text("another kernel")
    with pytest.raises(winnow.UsageError, match="is loaded already"):
        winnow.load_package(changed)


def measured(outcome="faster", verdict="right", **changes):
    fields = {"workload": "decode", "mode": "eager", "speedup": 0.97, "speedup_ci": [1, 1], "error": None}
    fields |= {"outputs": {"verdict": verdict, "message": "why"}, "kernel_calls": 1, "fallbacks": {}}
    return Measurement({**fields, "outcome": outcome, **changes})


@pytest.mark.parametrize(
    "measurements, status",
    [
        ([measured(), measured("tie")], "kept"),
        ([measured(), measured("slower")], "slower"),
        ([measured("tie")], "no_gain"),
        ([measured(kernel_calls=0), measured("tie")], "no_gain"),
        ([measured(kernel_calls=0)], "never_ran"),
        ([measured(), measured(verdict="wrong")], "wrong_outputs"),
        ([measured(verdict="unchecked")], "unchecked"),
        ([measured(), measured(error="it raised")], "failed"),
    ],
)
def test_what_is_kept(measurements, status):
    assert decide(measurements, Leniency()).status == status
    assert decide(measurements, Leniency(keep_unchecked=True)).status == status.replace("unchecked", "kept")


def test_a_loss_can_be_allowed():
    trade = [measured(), measured("slower")]
    assert [decide(trade, Leniency(loss)).status for loss in (0.02, 0.05)] == ["slower", "kept"]
    advised = float(decide(trade, Leniency(0.02)).reason.partition("allowed_loss=")[2].split()[0])
    assert advised <= 0.05 and decide(trade, Leniency(advised)).status == "kept"


def test_other_modes_count_only_for_their_outputs():
    assert decide([measured()], Leniency(), [measured("slower")]).status == "kept"
    assert decide([measured()], Leniency(), [measured(verdict="wrong")]).status == "wrong_outputs"


def test_kernels_are_tried_on_top_of_the_kept_ones_and_small_gains_together():
    gains, trials = {"big": 10, "small": 1, "loss": -5, "slight": 1}, []

    def trial(base, added):
        trials.append((base, added))
        gain = sum(map(gains.get, added))
        return Decision("kept" if gain > 1 else "slower" if gain < 0 else "no_gain", "")

    statuses = {kernel: decision.status for kernel, decision in select([*gains], trial).items()}
    assert statuses == {"big": "kept", "small": "kept", "loss": "slower", "slight": "kept"}
    assert trials[1] == (["big"], ["small"]) and trials[-1] == (["big"], ["small", "slight"])


def ranking(**headrooms):
    """In per cent of the model. L stands for a repeated layer."""
    rows = []
    for key, headroom in headrooms.items():
        pattern = key.replace("_", ".").replace("L", "*")
        names = [*dict.fromkeys(pattern.replace("*", index) for index in "01")]
        figures = {"time_us": 100, "share": 1, "least_us": 0, "headroom_us": headroom, "sol": 0}
        rows.append(winnow.Hotspot(names[0], pattern, names, "Kind", 1, **figures, bound="memory"))
    return rows


def test_the_smallest_submodules_with_most_of_the_headroom_are_chosen():
    def chosen(*rankings, **options):
        return [row.pattern for row in winnow.choose_modules(*rankings, **options)]

    rest = {"body": 90, "body_L": 88, "body_L_norm": 5, "head": 8, "embed": 1}
    parts = {"body_L_attn_q": 15, "body_L_attn_k": 10, "body_L_mlp_up": 15, "body_L_mlp_down": 14}
    rows = ranking(**rest, **parts, body_L_attn=50, body_L_mlp=30)
    assert chosen(rows) == chosen(rows, count=9) == ["body.*.attn", "body.*.mlp", "head"]
    assert chosen(rows, count=1) == ["body.*"]
    assert chosen(rows, without=["body.0.attn"], beside=["body.0.mlp"]) == [
        "body.*.attn.q",
        "body.*.attn.k",
        "head",
    ]
    assert chosen(ranking(**rest, **parts, body_L_attn=30, body_L_mlp=30)) == ["body.*", "head"]
    assert chosen(ranking(a=50, b=40), ranking(b=40, c=45), count=2) == ["b", "a"]


@pytest.mark.parametrize(
    "change, message",
    [
        ({"llm": None}, "llm="),
        ({"max_turn": 3}, "the nearest is 'max_turns'"),
        ({"trials": -1}, "trials"),
        ({"modules": ["layers.0.scal"]}, "layers.0.scale"),
        ({"modules": ["layers.*", "layers.1.mix"]}, "overlap"),
        ({"modules": []}, "nothing to optimise"),
        ({"kernels": {"odd": "nowhere.py"}}, "not a file"),
        ({"name": "my-net"}, "cannot be imported"),
        ({"name": "json"}, "is taken"),
        ({"decide_in": "fast"}, "there is no mode"),
        ({"allowed_loss": 5}, "a share"),
        ({}, "is not empty"),
    ],
)
def test_bad_input_changes_nothing(tmp_path, change, message):
    with pytest.raises(winnow.UsageError, match=message):
        optimize(SimpleNamespace(folder=tmp_path, out=tmp_path, model=new_net(tmp_path)), **change)
    assert os.listdir(tmp_path) == ["net.py"]
