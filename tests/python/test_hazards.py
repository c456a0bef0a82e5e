"""--robust: kernels that are right on their problem's own draws, and wrong in a real program."""

import os
import subprocess
import sys

import pytest
import winnow
from corpus import BLEND, GRAPH_SUM, SQUARE, TWO_NORMS, Problem, slowed

ROWS = "torch.randn(24, 40)"
SOFTMAX = Problem("x", ROWS, "x.softmax(1)")
NORM = Problem("x", ROWS, "F.layer_norm(x, (40,))")
UNIT = Problem("x", ROWS, "F.normalize(x)")
TOP = Problem("x", "torch.randn(2, 1 << 14)", "x.topk(6).values")
KEYED = Problem(
    "x, keep", f"{ROWS}, torch.rand(24, 40) < 0.8", "x.masked_fill(~keep, -torch.inf).softmax(1).nan_to_num()"
)
LOSS = Problem(
    "x, labels", f"{ROWS}, torch.randint(40, (24,))", "F.cross_entropy(x, labels, ignore_index=-1)"
)
ADD_AT = Problem(
    "table, at, x",
    "torch.randn(1 << 16), torch.randint(1 << 16, (5,)), torch.randn(5)",
    "table.index_add(0, at, x)",
)
WRITE_AT = Problem("table, at, x", ADD_AT.inputs, "table.index_copy(0, at, x)")
LENGTHS = Problem(
    "x, n", f"{ROWS}, torch.full((24,), 40)", "(x * (torch.arange(40, device=x.device) < n[:, None])).sum(1)"
)
SEGMENTS = Problem(
    "x, at", "torch.randn(60), torch.arange(0, 61, 5)", "torch.segment_reduce(x, 'sum', offsets=at)"
)
STATE = Problem("x, h, rate", f"{ROWS}, torch.zeros(40), 0.5", "x * rate + h")
SWISH = Problem("x", ROWS, "x * x.sigmoid()")

FUNCTION = """
class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        {holder}.slope = x.sigmoid() * (1 + x * (1 - x.sigmoid()))
        return x * x.sigmoid()
    @staticmethod
    def backward(ctx, g):
        return {holder}.slope.{product}(g).clone()
return Swish.apply(x)
"""

# The problem, the candidate's forward, the hazard, and what its message or its remedy must say.
HAZARDS = {
    "no_shift": (SOFTMAX, "x.exp() / x.exp().sum(1, True)", "hard_values", "subtract the maximum"),
    "one_pass": (NORM, "m = x.mean(1, True)\nreturn (x - m) * ((x * x).mean(1, True) - m * m + 1e-5).rsqrt()", "hard_values", "offset"),
    "no_floor": (UNIT, "x / x.norm(dim=1, keepdim=True)", "hard_values", "rows of zeros"),
    "last_maximum": (Problem("x", ROWS, "x.argmax(1)"), "39 - x.flip(1).argmax(1)", "hard_values", '"ties"'),
    "few_from_each_run": (TOP, "x.unflatten(1, (-1, 16)).topk(4).values.flatten(1).topk(6).values", "hard_values", "sorted rows"),
    "masked_row": (KEYED, "x.masked_fill(~keep, -torch.inf).softmax(1)", "hard_mask", "input 1 (keep)"),
    "counts_the_ignored": (LOSS, "F.cross_entropy(x, labels, ignore_index=-1, reduction='sum') / len(x)", "hard_integers", "labels of -1"),
    "loses_duplicates": (ADD_AT, "table.index_put((at,), table[at] + x)", "hard_integers", "input 1 (at)"),
    "ignores_lengths": (LENGTHS, "x.sum(1)", "hard_integers", "shorter lengths"),
    "equal_segments": (SEGMENTS, "x.reshape(12, 5).sum(1)", "hard_integers", "empty segments"),
    "ignores_a_constant": (STATE, "x * rate", "constant_input", "input 1 (h)"),
    "ignores_a_number": (STATE, "x * 0.5 + h", "constant_input", "input 2 (rate)"),
    "ignores_strides": (SWISH, "F.silu(x.as_strided(x.shape, (40, 1)))", "strided_input", "contiguous"),
    "needs_alignment": (BLEND, "assert b.data_ptr() % 16 == 0\nreturn a * 0.75 - b", "misaligned_input", "input 1 (b): "),
    "divides_by_its_rows": (SWISH, "F.silu(x[:, : x.numel() // len(x)])", "empty_input", "ZeroDivisionError"),
    "squeezes": (SWISH, "F.silu(x.squeeze())", "single_row", "leading size of 1"),
    "sixteen_bit_rows": (SWISH, "F.silu(x[torch.arange(len(x), device=x.device) % 65536])", "many_rows", "65,535"),
    "dies_twice": (SWISH, "(x.is_contiguous() and len(x)) or os._exit(1)\nreturn F.silu(x)", "empty_input", "exited"),
    "one_buffer": (SWISH, "return self.outs.setdefault(x.shape, torch.empty_like(x)).copy_(F.silu(x))", "result_overwritten", "new tensor"),
    "packs_once": (SQUARE, "w = self.fc.weight\nreturn x @ self.outs.setdefault(w._version, w.t().clone()) + self.fc.bias", "stale_weights", ".data"),
    "saves_in_the_module": (SWISH, FUNCTION.format(holder="self", product="mul"), "two_forwards", "ctx"),
    "scales_in_place": (SWISH, FUNCTION.format(holder="ctx", product="mul_"), "second_backward", "saved tensors"),
}  # fmt: skip


def robustly(judged, problem, forward=None, *options, device="cpu"):
    candidate = problem.candidate(forward, problem.init + "\nself.outs = {}")
    return judged(problem.source, candidate, "--robust", "--no-timing", "--seed", 1, *options, device=device)


@pytest.mark.parametrize("name", HAZARDS)
def test_a_hazard_rejects_and_names_the_input_and_the_fix(judged, name):
    problem, forward, code, says = HAZARDS[name]
    done = robustly(judged, problem, forward, *(["--backward"] if "Function" in forward else []))
    hazards = done.json["hazards"]
    assert (done.status, done.json["verdict"]) == (1, "incorrect") and hazards, done.json["findings"]
    assert done.json["findings"][0] == hazards[0]
    assert any(h["code"] == code and says in h["message"] + h["remedy"] for h in hazards), hazards


@pytest.mark.parametrize(
    ("problem", "forward", "options"),
    [
        (
            NORM,
            "x = x - x.mean(1, True)\nreturn x * (x.square().mean(1, True) + 1e-5).rsqrt()",
            ["--backward"],
        ),
        (TWO_NORMS, None, ["--precision", "bf16"]),
        (KEYED, "torch.where(keep.any(1, True), torch.where(keep, x, -torch.inf).softmax(1), 0)", []),
        (GRAPH_SUM, None, []),
        (WRITE_AT, "table.index_copy(0, at.flip(0), x.flip(0))", []),  # Which of two writes wins is open.
        (Problem("x", ROWS, "x.topk(5).indices"), "39 - x.flip(1).topk(5).indices", []),
        (Problem("x", ROWS, "x * float(x.sum())"), None, []),  # No graph can hold the reference either.
    ],
    ids=["norm", "weights", "mask", "graph", "overwrites", "top_ties", "reads_back"],
)
def test_a_sound_kernel_has_none(judged, device, problem, forward, options):
    done = robustly(judged, problem, forward, *options, device=device)
    assert (done.json["verdict"], done.json["hazards"]) == ("correct", []), done.json["findings"]


def test_they_are_only_looked_for_on_request(judged):
    problem, forward, *_ = HAZARDS["no_shift"]
    result = judged(problem.source, problem.candidate(forward), "--no-timing").json
    assert (result["verdict"], result["hazards"], result["timing"]) == ("correct", None, None)


def test_a_submission_is_warned():
    problem, forward, code, _ = HAZARDS["no_floor"]
    with winnow.Judge() as judge:
        tools = winnow.Toolbox(
            slowed(problem.source), judge=judge, device="cpu", seed=1, require_kernel=False
        )
        done = tools.call("submit_kernel", {"kernel_code": problem.candidate(forward)})
    assert done.ok and [(h["code"], h["severity"]) for h in done.result["hazards"]] == [(code, "warning")]
    assert "rows of zeros" in done.text


JUDGES_TWICE = """
import sys, winnow
with winnow.Judge("cpu", final=True, require_kernel=False) as judge:
    for number in range(2):
        result = judge.evaluate(sys.argv[1], f"{sys.argv[2]}# {number}")
        print(result.hazards[0].code, "ends a verdict", file=sys.stderr)
"""


def test_the_problems_own_model_is_tried_once_for_all_candidates():
    problem, forward, code, _ = HAZARDS["one_buffer"]
    trace = subprocess.run(
        [sys.executable, "-c", JUDGES_TWICE, problem.source, problem.candidate(forward, "self.outs = {}")],
        env={**os.environ, "WINNOW_TRACE": "1"},
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    first, second, _ = trace.split(f"{code} ends a verdict")
    assert second.count("load_candidate") == first.count("load_candidate") - 1


ON_THE_DEFAULT_STREAM = """
y = torch.empty_like(x)
with torch.cuda.stream(torch.cuda.default_stream()):
    torch.neg(x, out=y)
return y
"""
NARROW_OFFSETS = """
import triton, triton.language as tl
@triton.jit
def negate(x, y, WIDTH: tl.constexpr):
    at = (tl.program_id(0).to(tl.int64) * WIDTH + tl.arange(0, WIDTH)) % (1 << 31)
    tl.store(y + at, -tl.load(x + at))
"""
UNCHECKED = """
from torch.utils.cpp_extension import load_inline
ext = load_inline("unchecked", "torch::Tensor run(torch::Tensor x);", functions=["run"], cuda_sources='''
#include <ATen/cuda/CUDAContext.h>
__global__ void negate(const float* x, float* y, int64_t n) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) y[i] = -x[i];
}
torch::Tensor run(torch::Tensor x) {
  auto y = torch::empty_like(x);
  negate<<<(x.numel() + THREADS - 1) / THREADS, THREADS, 0, at::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
  return y;
}''')
"""


@pytest.mark.gpu
class TestOnGpu:
    def test_the_default_stream_fails_on_another_and_in_a_graph(self, judged):
        done = robustly(judged, Problem("x", ROWS, "-x"), ON_THE_DEFAULT_STREAM, device="cuda")
        assert done.codes("error") == ["other_stream", "graph_capture"], done.json["findings"]

    @pytest.mark.parametrize(("threads", "code"), [(64, "empty_input"), (4096, "device_fault")])
    def test_a_refused_launch_counts_against_the_call_that_made_it(self, judged, threads, code):
        problem = Problem("x", ROWS, "-x")
        candidate = problem.candidate("ext.run(x.contiguous())") + UNCHECKED.replace("THREADS", str(threads))
        done = judged(problem.source, candidate, "--robust", "--no-timing", device="cuda")
        assert done.codes("error") == [code], done.json["findings"]
        assert "a launch failed" in done.json["findings"][0]["message"]

    def test_offsets_of_32_bits(self, judged):
        problem = Problem("x", "torch.randn(8, 4096).half()", "-x")
        forward = "x = x.contiguous()\ny = torch.empty_like(x)\nnegate[(len(x),)](x, y, 4096)\nreturn y"
        done = judged(
            problem.source,
            problem.candidate(forward) + NARROW_OFFSETS,
            "--robust",
            "--no-timing",
            device="cuda",
        )
        if "hazards_not_tried" in done.codes("note"):
            pytest.skip("this GPU lacks the memory")
        assert done.codes("error") == ["huge_input"], done.json["findings"]


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_a_maximum_that_starts_at_zero_shows_in_half_precision(judged, precision):
    problem = Problem("x", "torch.randn(32, 64)", "x.softmax(-1)")
    forward = "e = (x.float() - x.float().amax(-1, True){}).exp()\nreturn (e / e.sum(-1, True)).to(x.dtype)"
    for start, codes in (("", []), (".clamp(min=0)", ["hard_values"])):
        candidate = problem.candidate(forward.format(start))
        done = judged(
            problem.source, candidate, "--precision", precision, "--robust", "--no-timing", "--trials", 1
        )
        assert done.codes("error") == codes, done.json["findings"]
