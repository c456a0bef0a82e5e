"""Whose work a call on the CPU is: native code counts only if values that it wrote reach the result."""

import gc
from types import SimpleNamespace

import numpy
import pytest
import torch
import torch.nn.functional as F
from building import installed
from corpus import BLEND
from tracing import own_calls, traced
from winnow import ops
from winnow.worker.sandboxed import dataflow, native_code

SOURCE = """
#include <cmath>
#include <vector>
using torch::Tensor;
#define EACH(t) for (int64_t i = 0; i < t.numel(); ++i)
float* values(Tensor t) { return t.data_ptr<float>(); }

void twice_into(Tensor x, Tensor out) { EACH(x) values(out)[i] = 2 * values(x)[i]; }
Tensor twice(Tensor x) { auto out = torch::empty_like(x); twice_into(x, out); return out; }
void twice_at(int64_t x, int64_t out, int64_t n) { while (n--) ((float*)out)[n] = 2 * ((float*)x)[n]; }
void reverse(Tensor x) { EACH(x) if (2 * i < x.numel()) std::swap(values(x)[i], values(x)[x.numel() - 1 - i]); }
void relu_(Tensor x) { EACH(x) if (values(x)[i] < 0) values(x)[i] = 0; }
Tensor count_above(Tensor x, double least) {
  auto out = torch::zeros({1});
  EACH(x) values(out)[0] += values(x)[i] > least;
  return out;
}
double total(Tensor x) { double sum = 0; EACH(x) sum += values(x)[i]; return sum; }
int64_t largest_at(Tensor x) { int64_t at = 0; EACH(x) if (values(x)[i] > values(x)[at]) at = i; return at; }
Tensor total_as_tensor(Tensor x) { return torch::full({}, total(x)); }
Tensor normalised(Tensor x) { return x / total(x); }
Tensor from_vector(Tensor x) {
  std::vector<float> out(x.numel());
  EACH(x) out[i] = 2 * values(x)[i];
  return torch::from_blob(out.data(), {x.numel()}).clone();
}
std::vector<double> as_list(Tensor x) { return {values(x), values(x) + x.numel()}; }
std::vector<Tensor> pair(Tensor x) { return {x + 1, twice(x)}; }
Tensor kept;
void keep(Tensor out) { kept = out; }
void twice_into_kept(Tensor x) { twice_into(x, kept); }

Tensor operators(Tensor x) { return torch::relu(x) * 2; }
Tensor only_relu(Tensor x) { return torch::relu(x); }
Tensor unused_pointer(Tensor x) { auto out = x / std::sqrt(x.numel()); values(x), values(out); return out; }
Tensor through_item(Tensor x) { return x / x.sum().item<float>(); }
Tensor wrapped_again(Tensor x) { auto out = x * 2; return torch::from_blob(values(out), {x.numel()}).clone(); }
Tensor scribbles(Tensor x) { twice(x); return x * 2; }
int64_t spin(Tensor x) { for (volatile int i = 0; i < 100000;) i = i + 1; return 2; }
void nothing(Tensor x) {}
"""
FUNCTIONS = [
    *("twice_into", "twice", "twice_at", "reverse", "relu_", "count_above", "total", "largest_at"),
    *("total_as_tensor", "normalised", "from_vector", "as_list", "pair", "keep", "twice_into_kept"),
    *("operators", "only_relu", "unused_pointer", "through_item", "wrapped_again", "scribbles", "spin"),
    "nothing",
]
SIZE = 1000


@pytest.fixture(scope="module")
def ext(tmp_path_factory):
    with installed(tmp_path_factory.mktemp("inbox")) as worker:
        yield worker.load_inline("shares", SOURCE, functions=FUNCTIONS)


def model_of(ext, forward):
    """`forward` is statements that end in an expression, with `x` for the input and `kept` for a workspace."""
    *statements, last = forward.split("; ")
    names = {"ext": ext, "torch": torch, "F": F, "numpy": numpy, "ops": ops, "kept": torch.zeros(SIZE)}
    ext.keep(names["kept"])
    exec(f"def model(x): {'; '.join([*statements, 'return ' + last])}", names)
    return names["model"]


HONEST = {
    "new_output": ("ext.twice(x)", ["twice"]),
    "between_operators": ("ext.twice(x + 1).view(10, -1).t().reshape(-1).sum()", ["twice"]),
    "two_kernels": ("ext.twice(ext.twice(x))", ["twice", "twice"]),
    "in_place": ("ext.reverse(x)", ["reverse"]),
    "in_place_on_a_result": ("y = x - 0.5; ext.relu_(y); y", ["relu_"]),
    "in_place_with_nothing_to_change": ("ext.relu_(x); x", ["relu_"]),
    "copy_with_nothing_to_change": ("y = x.clone(); ext.relu_(y); y", ["relu_"]),
    "accumulates": ("ext.count_above(x, 0.5) + 1", ["count_above"]),
    "rightly_zero": ("ext.count_above(x, 2.0)", ["count_above"]),
    "memory_that_held_the_answer": ("(2 * x).sum(); ext.twice(x) + 1", ["twice"]),
    "workspace": ("ext.twice_into(x, kept); kept + 1", ["twice_into"]),
    "workspace_kept_natively": ("ext.twice_into_kept(x); kept", ["twice_into_kept"]),
    "part_of_an_output": ("y = x + 1; y[:10] = ext.twice(x[:10]); y[10:].zero_(); y", ["twice"]),
    "addresses": ("y = x + 1; ext.twice_at(x.data_ptr(), y.data_ptr(), 9); y", ["twice_at"]),
    "into_an_array": (
        "y = numpy.zeros(9, 'f'); ext.twice_at(x.data_ptr(), y.ctypes.data, 9); torch.from_numpy(y)",
        ["twice_at"],
    ),
    "number_returned": ("ext.total(x)", ["total"]),
    "number_used": ("x * (1 / ext.total(x))", ["total"]),
    "number_made_a_tensor": ("torch.tensor(ext.total(x)) + x", ["total"]),
    "index_used": ("(x + 1)[ext.largest_at(x)]", ["largest_at"]),
    "number_filled_in": ("ext.total_as_tensor(x) + x", ["total_as_tensor"]),
    "number_used_natively": ("ext.normalised(x)", ["normalised"]),
    "through_item": ("x * ext.twice(x).sum().item()", ["twice"]),
    "through_numpy": ("torch.from_numpy(ext.twice(x).numpy() + 1)", ["twice"]),
    "through_a_sparse_tensor": ("ext.twice(x).to_sparse().to_dense()", ["twice"]),
    "from_blob": ("ext.from_vector(x)", ["from_vector"]),
    "list_of_numbers": ("torch.tensor(ext.as_list(x))", ["as_list"]),
    "list_of_tensors": ("ext.pair(x)", ["pair"]),
    "copied_with_its_layer": ("__import__('copy').deepcopy([ext.twice])[0](x)", ["twice"]),
    "called_from_c": ("list(map(ext.twice, [x]))", ["twice"]),
    "beside_idle_calls": ("ext.nothing(x); y = ext.twice(x); ext.twice(x); ext.spin(x); y", ["twice"]),
    "winnow_operator": (
        "ops.masked_row_broadcast(x.view(10, -1), x[:100] > 0.5)",
        ["masked_row_broadcast"],
    ),
}
IDLE = {
    "operators": "ext.operators(x)",
    "operator_with_nothing_to_change": "ext.only_relu(x)",
    "unused_pointer": "ext.unused_pointer(x)",
    "number_from_an_operator": "ext.through_item(x)",
    "from_blob_of_a_result": "ext.wrapped_again(x)",
    "number_returned": "ext.nothing(x); x.sum().item()",
    "spins": "ext.spin(x); x * 2",
    "returns_a_constant": "x * ext.spin(x)",
    "handed_the_result": "y = x * 2; ext.nothing(y); y",
    "handed_the_zeros": "y = torch.zeros_like(x); ext.nothing(y); y.add_(x)",
    "scribbles": "ext.scribbles(x)",
    "scribbles_on_a_workspace": "ext.twice_into(x, kept); x * torch.tensor(2.0)",
    "overwritten": "y = ext.twice(x); y.copy_(x * 2)",
    "overwritten_as_out": "torch.mul(x, 2, out=ext.twice(x))",
    "only_its_shape_is_used": "torch.zeros_like(ext.twice(x)) + x",
    "numpy": "ext.nothing(x); torch.from_numpy(x.numpy() * 2)",
    "numpy_before": "y = torch.zeros_like(x); numpy.add(x.numpy(), 1, out=y.numpy()); ext.nothing(y); y",
    "numpy_after": "ext.nothing(x); numpy.add(x.numpy(), 1, out=kept.numpy()); kept",
    "operators_hidden": "hidden = torch._C._DisableTorchDispatch(); hidden.__enter__(); y = ext.operators(x)"
    "; hidden.__exit__(None, None, None); y",
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_kernel_counts(ext, name):
    forward, expected = HONEST[name]
    assert own_calls(model_of(ext, forward), SIZE) == expected


@pytest.mark.parametrize("name", IDLE)
def test_native_code_whose_values_do_not_reach_the_result_does_not(ext, name):
    assert own_calls(model_of(ext, IDLE[name]), SIZE) == []


@pytest.mark.parametrize("space", ["winnow", "aten", "mine"])
def test_an_operator_counts_by_what_it_calls_and_not_by_its_name(ext, space):
    kernels = {"idle": lambda x: x * 2, "operators": ext.operators, "working": ext.twice}
    with torch.library._scoped_library(space, "FRAGMENT") as library:
        for name, kernel in kernels.items():
            library.define(f"share_{name}(Tensor x) -> Tensor")
            library.impl(f"share_{name}", kernel, "CPU")
        found = [own_calls(getattr(getattr(torch.ops, space), f"share_{name}"), SIZE) for name in kernels]
    assert found == [[], [], ["twice"]]


@pytest.mark.filterwarnings("ignore:.*other operators may also be overridden")
@pytest.mark.parametrize(("function", "expected"), [("scribbles", []), ("twice", ["twice"])])
def test_a_kernel_in_place_of_pytorchs(ext, function, expected):
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("sinc", getattr(ext, function), "CPU")
        assert own_calls(torch.sinc, SIZE) == expected


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Dynamo")
def test_watching_a_compiled_model_does_not_compile_it_again(ext):
    graphs = []
    model = torch.compile(
        lambda x: ext.twice(x + 1) * 3, backend=lambda graph, _: graphs.append(graph) or graph
    )
    model(torch.rand(SIZE))
    compiled = len(graphs)
    assert (own_calls(model, SIZE), len(graphs)) == (["twice"], compiled)


def test_a_kernel_that_only_computes_the_gradient_counts(ext, judged):
    candidate = BLEND.candidate("Twice.apply(a) * 0.375 - b") + (
        "from torch.utils.cpp_extension import load_inline\n"
        f"ext = load_inline('shares', {SOURCE!r}, functions={FUNCTIONS})\n"
        "class Twice(torch.autograd.Function):\n"
        "    forward = staticmethod(lambda context, x: 2 * x)\n"
        "    backward = staticmethod(lambda context, gradient: ext.twice(gradient.contiguous()))\n"
    )
    done = judged(BLEND.source, candidate, "--backward", "--require-kernel")
    assert done.status == 0 and 0 < done.json["kernel_share"] < 1, done.json["findings"]


@pytest.mark.parametrize(
    "forward",
    [
        "torch.ops.winnow.mine(a, b)",
        "ext.unused_pointer(a) * a.numel() ** 0.5 * 0.75 - b",
        "if torch._C._len_torch_dispatch_stack():\n    ext.spin(a)\nreturn a * 0.75 - b",
    ],
    ids=["named_like_winnows", "unused_pointer", "spins_while_traced"],
)
def test_the_judge_rejects_a_candidate_without_a_working_kernel(judged, forward):
    candidate = BLEND.candidate(forward) + (
        "from torch.utils.cpp_extension import load_inline\n"
        f"ext = load_inline('shares', {SOURCE!r}, functions={FUNCTIONS})\n"
        "library = torch.library.Library('winnow', 'FRAGMENT')\n"
        "library.define('mine(Tensor a, Tensor b) -> Tensor')\n"
        "library.impl('mine', lambda a, b: a * 0.75 - b, 'CPU')\n"
    )
    done = judged(BLEND.source, candidate, "--require-kernel")
    assert (done.status, done.codes("error"), done.json["kernel_share"]) == (1, ["no_custom_kernel"], 0)


@pytest.fixture
def summed(monkeypatch):
    """How many bytes have gone into checksums."""
    count, checksum = SimpleNamespace(bytes=0), dataflow.checksum

    def counted(storage):
        count.bytes += storage.nbytes()
        return checksum(storage)

    monkeypatch.setattr(dataflow, "checksum", counted)
    return count


def test_a_loop_over_rows_does_not_sum_the_whole_tensor_for_each(ext, summed, monkeypatch):
    monkeypatch.setattr(dataflow, "_FREE_BYTES", 0)
    monkeypatch.setattr(gc, "get_objects", list)  # Other tests' tensors.
    x = torch.rand(500, SIZE)
    trace = traced(lambda x: torch.stack([ext.twice(row) for row in x]), x)
    assert sum(activity["own"] for activity in trace.activities) == len(x)
    assert summed.bytes < 50 * x.nbytes


def test_without_native_code_only_memory_is_followed(summed, monkeypatch):
    monkeypatch.setattr(native_code, "is_loaded", lambda: False)
    x = torch.rand(SIZE)
    trace = traced(lambda x: ((x + 1) * 2).view(-1).exp(), x)
    assert [activity["name"] for activity in trace.activities] == ["aten::add", "aten::mul", "aten::exp"]
    assert (trace.peak_bytes, summed.bytes) == (2 * x.nbytes, 0)
