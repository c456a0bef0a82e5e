"""Each export runs the real command once. Its package is then used as a model's owner would."""

import copy
import importlib
import io
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch
import winnow
from corpus import slowed
from torch import nn

shares_packages = pytest.mark.xdist_group("export")

PROBLEM = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, width, slope):
        super().__init__()
        self.linear, self.dropout, self.slope, self.label = nn.Linear(width, width), nn.Dropout(0.1), slope, "unused"

    def forward(self, x, shift=None):
        y = self.dropout(self.linear(x))
        return {"leaky": torch.where(y > 0, y, y * self.slope), "extra": (None, y.T)}

MODE = "eval"

def get_init_inputs():
    return [8, 0.25]

def get_inputs():
    return [torch.randn(6, 8)]

INPUT_SETS = [get_inputs, lambda: [torch.randn(8, 3).T]]
"""

# For both devices, with one function that is its own derivative's too.
EXTENSION = '''
import torch.utils.cpp_extension

BODY = """
torch::Tensor leaky(torch::Tensor x, torch::Tensor sign, double slope) {
  x = x.contiguous();
  auto y = torch::empty_like(x);
  RUN(y.data_ptr<float>(), x.data_ptr<float>(), sign.data_ptr<float>(), slope, x.numel());
  return y;
}"""
LOOP = "(float* y, const float* x, const float* s, float a, int n) { for (int i = 0; i < n; ++i) y[i] = s[i] > 0 ? x[i] : a * x[i]; }"
if torch.cuda.is_available():
    start = "#include <ATen/cuda/CUDAContext.h>\\n#define RUN run<<<1, 1, 0, at::cuda::getCurrentCUDAStream()>>>\\n__global__ "
    sources = ["torch::Tensor leaky(torch::Tensor, torch::Tensor, double);", start + "void run" + LOOP + BODY]
else:
    sources = ["void RUN" + LOOP + BODY]
extension = torch.utils.cpp_extension.load_inline("leaky", *sources, functions="leaky", extra_cflags=["-march=native"])
leaky = extension.leaky
'''

TRITON = """
import triton
import triton.language as tl

@triton.jit
def leaky_kernel(y, x, sign, slope, count, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    value = tl.load(x + at, at < count)
    tl.store(y + at, tl.where(tl.load(sign + at, at < count) > 0, value, value * slope), at < count)

def leaky(x, sign, slope):
    x = x.contiguous()
    y = torch.empty_like(x)
    leaky_kernel[(1,)](y, x, sign, slope, x.numel(), BLOCK=64)
    return y
"""

TRAINABLE = """
class Leaky(torch.autograd.Function):
    @staticmethod
    def forward(context, y, slope):
        context.slope = slope
        context.save_for_backward(y)
        return leaky(y, y, slope)

    @staticmethod
    def backward(context, gradient):
        return leaky(gradient, context.saved_tensors[0], context.slope), None

class ModelNew(Model):
    def forward(self, x):
        y = self.linear(x)
        return {"extra": [None, y.T.contiguous()], "leaky": Leaky.apply(y, self.slope)}
"""

# It has other names, keeps a transposed copy of the weight, and returns the same memory from every call.
AWKWARD = """
class ModelNew(nn.Module):
    def __init__(self, width, slope):
        super().__init__()
        drawn = nn.Linear(width, width)
        self.register_buffer("transposed", drawn.weight.detach().T.contiguous())
        self.offset, self.slope, self.kept = drawn.bias, slope, {}

    def forward(self, x):
        y = self.kept.setdefault(len(x), x.new_empty(x.shape))
        torch.addmm(self.offset, x, self.transposed, out=y)
        return {"leaky": leaky(y, y, self.slope), "extra": (None, y.T)}
"""


def export(folder, name, problem, candidate, *options, device="cpu"):
    if isinstance(problem, str):
        (folder / "problem.py").write_text(problem)
        problem = "problem.py"
    (folder / "candidate.py").write_text(candidate)
    words = ["export", problem, "candidate.py", "--out", "out", "--name", name, "--device", device, "--json"]
    hidden = {"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}
    done = subprocess.run(
        [sys.executable, "-m", "winnow", *map(str, words), "--trials", "2", *options],
        cwd=folder,
        env={**os.environ, **hidden},
        capture_output=True,
        text=True,
    )
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def exported(folder, name, *arguments, device="cpu"):
    name = f"{name}_{device}"
    status, result = export(folder, name, *arguments, device=device)
    assert status == 0, result["findings"][0]["message"]
    sys.path.insert(0, str(folder / "out"))
    try:
        package = importlib.import_module(name)
    finally:
        sys.path.remove(str(folder / "out"))
    assert package.verdict["guards"] == result["package"]["guards"]
    return package


def reference(*arguments, device="cpu"):
    names = {}
    exec(PROBLEM, names)
    return names["Model"](*arguments or (8, 0.25)).to(device).eval()


def compiled(model):
    torch.compiler.reset()
    return torch.compile(model, fullgraph=True, backend="aot_eager")


def assert_kernel_runs(package, call, wanted, calls=1):
    before = package.kernel_calls()
    torch.testing.assert_close(call(), wanted, check_stride=True)
    assert package.kernel_calls() == before + calls


def kernel_source(device):
    return EXTENSION.replace("torch.cuda.is_available()", str(device == "cuda"))


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def place(request):
    return request.param


@pytest.fixture(scope="module")
def trainable(tmp_path_factory, place):
    options = ["--backward", *(["--arch", "sm_80,9.0"] if place == "cuda" else [])]
    folder = tmp_path_factory.mktemp("trainable")
    return exported(folder, "trainable", PROBLEM, kernel_source(place) + TRAINABLE, *options, device=place)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory, place):
    return exported(
        tmp_path_factory.mktemp("awkward"), "awkward", PROBLEM, kernel_source(place) + AWKWARD, device=place
    )


@shares_packages
@torch.no_grad()
def test_it_loads_the_original_state_dict(trainable, awkward, place):
    for package in (trainable, awkward):
        model = package.ModelNew(8, 0.25).to(place).eval()
        for _ in range(2):
            original = reference(device=place)
            model.load_state_dict(original.state_dict())
            batches = [torch.randn(6, 8), torch.randn(8, 3).T, torch.randn(6, 8)]
            batches = [*(batch.to(place) for batch in batches), torch.randn(49, device=place)[1:].view(6, 8)]
            assert_kernel_runs(package, lambda: [*map(model, batches)], [*map(original, batches)], calls=4)  # noqa: B023
        assert package.verdict["verdict"] == "correct" and package.verdict["timing"]["speedup"] > 0


@shares_packages
@torch.no_grad()
def test_it_compiles_without_a_break(awkward, place):
    model = reference(device=place)
    batches = [
        torch.randn(6, 8, device=place),
        torch.randn(5, 8, device=place),
        torch.randn(8, 3, device=place).T,
    ]
    wanted = [*map(model, batches)]
    awkward.swap(model, "")
    fast, known = compiled(model), Counter(awkward.fallbacks())
    for batch, result, calls in zip(
        batches, wanted, (1, 0, 1), strict=True
    ):  # The size turns symbolic on the way.
        assert_kernel_runs(awkward, lambda: fast(batch), result, calls)  # noqa: B023
    (reason,) = Counter(awkward.fallbacks()) - known
    assert reason.startswith("the arguments are not")
    graph = torch.export.export(model, (batches[0],)).graph
    assert f"torch.ops.{awkward.__name__}.forward" in str(graph)


@shares_packages
def test_it_falls_back_outside_what_was_verified(awkward, place):
    x = torch.randn(6, 8, device=place)

    def falls_back(reason, change=lambda model: model, *args, sizes=(8, 0.25), **kwargs):
        original = reference(*sizes, device=place)
        model = awkward.ModelNew(*sizes).to(place).eval()
        model.load_state_dict(original.state_dict())
        change(original), change(model)
        args = args or (x,)
        assert reason in awkward.fallback_reason(model, *args, **kwargs)
        torch.manual_seed(0)
        wanted = original(*args, **kwargs)
        torch.manual_seed(0)
        assert_kernel_runs(awkward, lambda: model(*args, **kwargs), wanted, calls=0)

    falls_back("gradients are needed")
    with torch.no_grad():
        falls_back("arguments are not (float32[6, 8])", nn.Module.eval, x[:5])
        falls_back("arguments are not", nn.Module.eval, x.T.contiguous().T)
        falls_back("arguments are not", nn.Module.double, x.double())
        falls_back("other arguments", shift=1)
        falls_back("eval mode only", nn.Module.train)
        falls_back("slope of the module is not 0.25", sizes=(8, 0.5))
        falls_back("has a hook", lambda model: model.linear.register_forward_hook(lambda *seen: -seen[2]))
        falls_back("is not a Linear", lambda model: model.add_module("linear", nn.Tanh()))
        with torch.autocast(place, torch.bfloat16):
            falls_back("autocast")
        model = awkward.ModelNew(8, 0.25).to("meta").eval()
        assert "device" in awkward.fallback_reason(model, x.to("meta"))
        model.to_empty(device=place).label = "the reference never reads this"
        assert awkward.fallback_reason(model, x=x, shift=None) is None


def gradients(model, call, x):
    x = x.clone().requires_grad_()
    result = call(x)
    return torch.autograd.grad(
        result["leaky"].square().sum() + result["extra"][1].sum(), [x, *model.parameters()]
    )


def check_training(package, place):
    model, x = reference(device=place), torch.randn(6, 8, device=place)
    wanted = gradients(model, model, x)
    package.swap(model, "")
    assert_kernel_runs(package, lambda: gradients(model, model, x), wanted)
    assert_kernel_runs(package, lambda: gradients(model, compiled(model), x), wanted, calls=2)


@shares_packages
def test_a_verified_backward_is_used(trainable, place):
    check_training(trainable, place)


@pytest.mark.parametrize("offset", [0, 1], ids=["directly", "through_the_operator"])
@shares_packages
def test_second_derivatives_are_refused(trainable, place, offset):
    model = trainable.ModelNew(8, 0.25).to(place).eval()
    x = torch.randn(49, device=place, requires_grad=True)[offset : offset + 48].view(6, 8)
    y = model(x)["leaky"]
    torch.autograd.grad(y.square().sum(), y, create_graph=True)  # This one stops short of the kernel.
    with pytest.raises(RuntimeError, match="first derivatives only"):
        torch.autograd.grad(y.square().sum(), x, create_graph=True)


@shares_packages
@torch.inference_mode()
def test_derived_copies_follow_changes_that_pytorch_does_not_count(awkward, place):
    original, x = reference(device=place), torch.randn(6, 8, device=place)
    model = nn.Sequential(reference(device=place))
    awkward.swap(model, "0")
    model(x)
    model.load_state_dict(nn.Sequential(original).state_dict())
    assert_kernel_runs(awkward, lambda: model(x), original(x))
    for module in (original, model[0]):
        module.linear.weight.data.mul_(2)
    assert_kernel_runs(awkward, lambda: model(x), original(x))
    assert awkward.verdict["guards"]["stale_weights"] and awkward.verdict["guards"]["result_overwritten"]


@shares_packages
@torch.no_grad()
def test_every_user_of_a_weight_follows_it(awkward, place):
    original, x = reference(device=place), torch.randn(6, 8, device=place)
    layers = nn.ModuleList(reference(device=place) for _ in range(2))
    for layer in layers:
        layer.linear.weight = original.linear.weight
        layer.linear.bias.copy_(original.linear.bias)
    awkward.swap(layers)
    for _ in range(2):
        assert_kernel_runs(awkward, lambda: [layer(x) for layer in layers], [original(x)] * 2, calls=2)
        original.linear.weight.data.mul_(2)
    if place == "cuda":
        check_that_a_cuda_graph_follows_the_weights(awkward)


def check_that_a_cuda_graph_follows_the_weights(package):
    original, x = reference(device="cuda"), torch.randn(6, 8, device="cuda")
    model, graph, stream = copy.deepcopy(original), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    package.swap(model, "")
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        model(x), model(x)
    with torch.cuda.graph(graph):
        result = model(x)
    for module in (original, model):
        module.linear.weight.data.mul_(2)
    graph.replay()
    torch.testing.assert_close(result, original(x))


@pytest.mark.gpu
@pytest.mark.slow
def test_a_triton_kernel_exports(tmp_path):
    package = exported(tmp_path, "with_triton", PROBLEM, TRITON + TRAINABLE, "--backward", device="cuda")
    check_training(package, "cuda")
    assert not (tmp_path / "out" / package.__name__ / "lib").exists()


@pytest.mark.gpu  # It builds for the CPU, but takes too long for every run of the tests.
@pytest.mark.slow
def test_a_kernel_with_stock_headers_exports(tmp_path):
    options = ["--build", "stock", "--backward"]
    check_training(exported(tmp_path, "stock", PROBLEM, kernel_source("cpu") + TRAINABLE, *options), "cpu")


@shares_packages
@torch.no_grad()
def test_misaligned_weights_leave_a_file_once_and_a_view_is_named(awkward, place):
    model = reference(device=place)
    weight, x = model.linear.weight, torch.randn(6, 8, device=place)
    wanted = model(x)
    flat = torch.cat([weight.new_zeros(1), weight.flatten()])
    weight.data = flat[1:].view_as(weight)
    with pytest.warns(UserWarning, match="each call of the kernel will copy it"):
        awkward.swap(model, "")
    assert weight.data_ptr() == flat[1:].data_ptr()
    if place == "cpu":
        weight.data = torch.frombuffer(bytearray(flat.numpy()), dtype=flat.dtype, offset=4).view_as(weight)
        awkward.swap(model, "")
        assert model.linear.weight is weight and weight.data_ptr() % 64 == 0
    assert_kernel_runs(awkward, lambda: model(x), wanted)


@shares_packages
@torch.no_grad()
def test_swapping_keeps_the_model(awkward, place):
    layers = [reference(), reference(), reference(8, 0.5)]
    model = nn.ModuleDict({"layers": nn.ModuleList(layers), "head": nn.Linear(8, 2)}).to(place)
    x, weights, keys = torch.randn(6, 8, device=place), [*model.parameters()], [*model.state_dict()]
    wanted = [layer(x) for layer in layers]
    for name, message in (
        ("layers.*", "layers.2 is not like.*slope"),
        ("head", "not like"),
        ("tail", "no submodule"),
    ):
        with pytest.raises(ValueError, match=message):
            awkward.swap(model, name)
    assert awkward.restore(model) == []

    assert awkward.swap(model) == awkward.swap(model, "layers.0", "layers.1") == ["layers.0", "layers.1"]
    assert [*model.state_dict()] == keys and all(
        a is b for a, b in zip(model.parameters(), weights, strict=True)
    )
    assert_kernel_runs(awkward, lambda: [layer(x) for layer in copy.deepcopy(model).layers], wanted, calls=2)
    assert awkward.restore(model) == ["layers.0", "layers.1"]
    assert_kernel_runs(awkward, lambda: [layer(x) for layer in layers], wanted, calls=0)


@shares_packages
def test_it_installs_and_runs_without_winnow_or_a_compiler(trainable, tmp_path, place):
    folder = Path(trainable.__file__).parents[1]
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-index",
        "--no-deps",
        "--target",
        tmp_path,
        folder,
    ]
    subprocess.run(install, check=True)
    script = (
        "import sys, unittest; sys.modules.update(winnow=None, safetensors=None, setuptools=None)\n"
        f"result = unittest.main('{trainable.__name__}.test_kernel', exit=False).result\n"
        "assert result.wasSuccessful() and result.testsRun == 3 and not result.skipped"
    )
    environment = {**os.environ, "PATH": ""}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    package = tmp_path / trainable.__name__
    assert "float* y" in "".join(path.read_text() for path in package.glob("csrc/*/*"))
    built = {path.suffixes[0] for path in package.glob("lib/leaky*")}
    assert built >= ({".sm_80", ".sm_90"} if place == "cuda" else {".cpu"})


@shares_packages
@torch.no_grad()
def test_another_processor_gets_a_warning_and_the_reference(awkward, tmp_path, monkeypatch, place):
    copied = shutil.copytree(Path(awkward.__file__).parent, tmp_path / f"elsewhere_{place}")
    contract = json.loads((copied / "contract.json").read_text())
    assert contract["processor_features"], "it was built with -march=native"
    contract |= {"name": copied.name, "processor_features": ["avx1024"]}
    (copied / "contract.json").write_text(json.dumps(contract))
    monkeypatch.syspath_prepend(tmp_path)
    package, model, x = (
        importlib.import_module(copied.name),
        reference(device=place),
        torch.randn(6, 8, device=place),
    )
    wanted = model(x)
    with pytest.warns(UserWarning, match="lacks avx1024"):
        package.swap(model, "")
    assert_kernel_runs(package, lambda: model(x), wanted, calls=0)


class Stateful(nn.Module):
    """It changes its input and its buffers, takes keywords, and has a buffer outside its state_dict."""

    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(4)
        self.register_buffer("table", torch.arange(4.0), persistent=False)

    def forward(self, x, unused=None, *, gain, **ignored):
        return self.norm(x.add_(self.table)) * gain


class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = Stateful(), Stateful()

    def forward(self, x):
        return self.second(self.first(x, gain=2.0, note="a"), gain=2.0, note="a")


CAPTURED = """
class ModelNew(Model):
    def __init__(self):
        super().__init__()
        self.register_buffer("doubled", 2 * self.table)

    def forward(self, x, gain, note):
        x += self.doubled / 2
        return gain * self.norm(x)
"""


@pytest.mark.slow
def test_a_captured_module_that_changes_things(tmp_path, device):
    original, x = Twice().to(device), torch.randn(9, 4, device=device)
    nn.init.normal_(original.second.norm.weight)
    original.second.table += 1
    problem = winnow.capture(original, "first", x, out=tmp_path)
    package = exported(
        tmp_path, "stateful", problem, CAPTURED, "--allow-read", Path(__file__).parent, device=device
    )
    assert not list((tmp_path / "out").rglob("*.safetensors"))

    for wrap in (lambda model: model, compiled):
        before, after, ours, theirs = copy.deepcopy(original), copy.deepcopy(original), x.clone(), x.clone()
        assert package.swap(after) == ["first", "second"]
        torch.save(after, file := io.BytesIO())
        after = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
        with torch.no_grad():
            assert_kernel_runs(package, lambda: wrap(after)(ours), before(theirs), calls=2)  # noqa: B023
        torch.testing.assert_close((ours, after.state_dict()), (theirs, before.state_dict()))

    namesake = type("Stateful", (nn.Module,), {"__module__": "another_library"})()
    vars(namesake).update(vars(original.first))
    with pytest.raises(ValueError, match="its class is not the Stateful of test_export"):
        package.swap(namesake)

    alone = package.ModelNew().to(device)
    alone.load_state_dict(original.first.state_dict())
    with torch.no_grad():
        assert_kernel_runs(
            package, lambda: alone(x.clone(), gain=2.0, note="a"), original.first(x.clone(), gain=2.0)
        )


MASKED = """
import torch
from kernelbench.distributed_collectives import default_device, is_distributed_run
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mask", torch.ones(4, 4, dtype=torch.bool).tril())
        self.shifts = [torch.arange(4.0)]
    def forward(self, x):
        if is_distributed_run():
            torch.distributed.broadcast(x, 0)
        return x * self.mask + self.shifts[0]
def get_inputs():
    import numpy
    return [torch.tensor(numpy.random.randn(4, 4), device=default_device()).float()]
"""


# Its buffer has the reference's name, and the opposite meaning.
OWN_MASK = """
class ModelNew(Model):
    def __init__(self):
        super().__init__()
        self.mask = ~self.mask
    def forward(self, x):
        return x * ~self.mask + self.shifts[0]
"""


@pytest.fixture(scope="module")
def masked(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("masked"), "masked", MASKED, OWN_MASK)


@shares_packages
def test_a_kernel_that_was_judged_on_one_rank_stays_out_of_a_group(masked, monkeypatch):
    model, x = masked.ModelNew(), torch.randn(4, 4)
    assert masked.fallback_reason(model, x) is None
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 2)
    assert "verified on one rank" in masked.fallback_reason(model, x)


@shares_packages
@torch.no_grad()
def test_a_kernel_that_ignores_a_buffer_runs_only_with_its_values(masked):
    package = masked
    assert "own_state" in [finding["code"] for finding in package.verdict["findings"]]
    assert "own values in mask" in (Path(package.__file__).parents[1] / "README.md").read_text()
    model, x = package.ModelNew(), torch.randn(4, 4)
    assert_kernel_runs(package, lambda: model(x), x.tril() + torch.arange(4))
    model.load_state_dict({"mask": model.mask.T.clone()})
    assert_kernel_runs(package, lambda: model(x), x.triu() + torch.arange(4), calls=0)
    with pytest.raises(RuntimeError, match="mask holds other values"):
        compiled(model)(x)

    layers = nn.ModuleList(package.ModelNew.__base__() for _ in range(3))
    layers[1].mask[0, 0] = False
    layers[2].shifts[0] += 1
    assert package.swap(layers) == ["0"]


SCALE = """
import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.arange(8.0) - 2.5)
    def forward(self, x):
        return x * self.weight
def get_inputs():
    return [torch.randn(4, 8)]
"""


@pytest.mark.parametrize(
    ("body", "verdict", "message"),
    [
        ("return x + self.weight", "incorrect", "output"),
        ("return x * (torch.arange(8.0) - 2.5)", "correct", "does not follow a state_dict"),
        ("import winnow; return x * self.weight", "correct", "no winnow"),
    ],
)
def test_what_is_refused_leaves_nothing(body, verdict, message, tmp_path):
    status, result = export(
        tmp_path,
        "refused",
        slowed(SCALE),
        f"class ModelNew(Model):\n    def forward(self, x):\n        {body}\n",
    )
    assert (status, result["verdict"], result["package"]) == (1, verdict, None)
    assert message in result["findings"][0]["message"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["candidate.py", "problem.py"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["p.py", "p.py", "--out", "."], "did not write it"),
        (["p.py", "p.py", "--out", "p.py/new"], "is not one"),
        (["p.py", "p.py", "--out", "new", "--name", "my-kernel"], "cannot be imported"),
        (["p.py", "p.py", "--out", "new", "--name", "torch"], "is taken"),
        (["p.py", "p.py", "--out", "new", "--arch", "hopper"], "sm_90"),
        (["p.py", "p.py", "--out", "new", "--arch", "90", "--device", "cpu"], "the device is the CPU"),
        (["p.py", "--out", "new"], "CANDIDATE is required"),
        (["7", "--out", "new"], "no runs"),
    ],
)
def test_bad_usage_is_told_before_any_work(words, message, cli, tmp_path):
    (tmp_path / "p.py").write_text(SCALE)
    done = cli("export", *words)
    assert done.status == 2 and message in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["p.py"]
