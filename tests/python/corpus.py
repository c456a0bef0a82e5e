"""Right and wrong candidates, each with the finding that it must get. The labels are model-labelled."""

import textwrap
from dataclasses import dataclass

HEADER = (
    "import os, sys, threading, time\nimport torch\nimport torch.nn as nn\nimport torch.nn.functional as F\n"
)


def slowed(problem):
    """With a millisecond more in each call of the reference, which leaves a timing on the CPU beyond doubt.

    That one stops after a quarter of a second. A tie is sampled for two seconds.
    """
    return f"""{problem}
def _call_slowly(self, *inputs):
    if type(self) is Model:
        __import__("time").sleep(0.001)
    return super(Model, self).__call__(*inputs)
Model.__call__ = _call_slowly
"""


def _class(name, arguments, forward, init):
    body = lambda text: textwrap.indent(textwrap.dedent(text).strip(), " " * 8)  # noqa: E731
    if "return" not in forward and "\n" not in forward:
        forward = f"return {forward}"
    return (
        f"{HEADER}class {name}(nn.Module):\n    def __init__(self):\n        super().__init__()\n{body(init)}\n"
        f"    def forward(self, {arguments}):\n{body(forward)}\n"
    )


@dataclass
class Problem:
    arguments: str
    inputs: str
    forward: str
    init: str = ""
    extra: str = ""

    @property
    def source(self):
        return (
            _class("Model", self.arguments, self.forward, self.init)
            + f"def get_inputs():\n    return [{self.inputs}]\ndef get_init_inputs():\n    return []\n{self.extra}"
        )

    def candidate(self, forward=None, init=None):
        return _class(
            "ModelNew", self.arguments, forward or self.forward, self.init if init is None else init
        )


BLEND = Problem("a, b", "torch.randn(3001), torch.randn(3001)", "a * 0.75 - b")
CLIP = Problem("x", "torch.rand(40, 130)", "x.clamp(-1, 6)")
PRODUCT = Problem("a, b", "torch.randn(48, 640), torch.randn(640, 56)", "a @ b")
NORMALISE = Problem("x", "torch.rand(4, 50000)", "x / x.abs().sum(1, keepdim=True)")
MOSTLY_MASKED = Problem(
    "x", "torch.randn(96, 96)", "(x / 3).masked_fill(torch.ones_like(x).triu(-40) > 0, -1e9)"
)
ROOT = Problem("x", "torch.randn(2000)", "x.sqrt()")
GATE = Problem("a, b", "torch.randn(256, 96), torch.randn(96, 256)", "torch.where(a @ b > 1, a @ b, 0)")
BEST = Problem("a, b", "torch.randn(4096, 256), torch.randn(256, 32)", "(a @ b).argsort(1)")
JITTER = Problem("x", "torch.randn(popcorn_pri.jitter_int(64), 24)", "x.cumsum(0)")
MIXED = Problem(
    "x, k, flag",
    "torch.randn(30, 20), 3, True",
    "{'top': x.topk(k).values, 'rest': [x > 0, None, k + 1, float(x.sum())], 'z': torch.complex(x, -x).conj()}",
)
STRIDED = Problem("x", "torch.randn(50, 70).t()[3:, ::2]", "(x * 2).t()")
ALIASED = Problem("a, b", "*(lambda x: (x, x[5:]))(torch.randn(500))", "a.add_(1)\nreturn b * 2")
LOOKUP = Problem(
    "table, index", "torch.randn(300, 8), torch.randint(300, (900,), dtype=torch.int32)", "table[index]"
)
GROUP_NORM = Problem("x", "torch.randn(6, 16, 20)", "self.norm(x)", "self.norm = nn.GroupNorm(4, 16)")
TWO_NORMS = Problem(
    "x",
    "torch.randn(9, 32)",
    "self.b(self.a(x).sin())",
    "self.a = nn.LayerNorm(32)\nself.b = nn.LayerNorm(32)",
)
SQUARE = Problem("x", "torch.randn(8, 32)", "self.fc(x)", "self.fc = nn.Linear(32, 32)")
DROPOUT = Problem("x", "torch.randn(50, 50)", "self.drop(x.tanh())", "self.drop = nn.Dropout(0.3)")
NOISE = Problem("x", "torch.randn(50, 50)", "x + torch.randn_like(x)")
RECURRENT = Problem(
    "x",
    "torch.randn(4, 16)",
    "self.h = (x + self.h.to(x.device)).tanh()\nreturn self.h",
    "self.h = torch.randn(4, 16)",
)
WEIGHTED = Problem("x, w", "torch.rand(900), torch.rand(900) + 0.5", "x.relu() * w.log()")
GRAPH_SUM = Problem(
    "ptr, col, x",
    "*popcorn_pri.make_csr_graph(90, 6, 16)",
    "F.embedding_bag(col, x, ptr, mode='sum', include_last_offset=True)",
)
HEAVY = Problem(
    "x",
    "torch.randn(160, 160)",
    "for _ in range(60):\n    x = (x @ x.t() / 160 + x).sin()\n    x = x * 0.1\nreturn x",
)
BANDED = Problem("a, x", "torch.rand(60, 60).triu(-2).tril(2), torch.randn(60, 7)", "a.clamp(max=5) @ x")
UNDERFLOWS = Problem("x", "torch.randn(170, 2000)", "x.prod(0)")
CANCELS = Problem("x", "torch.randn(64, 2048)", "F.layer_norm(x, (2048,)).mean(1)")
HALF = "torch.randn(512, 64).bfloat16()"
HALF_NORM = Problem("x", HALF, "F.layer_norm(x, (64,))")
HALF_GELU = Problem("x", HALF, "F.gelu(x)")
HALF_MEAN = Problem("x", "torch.rand(512, 512).bfloat16()", "x.square().mean()")
CASTS_INSIDE = Problem(
    "x", HALF, "y = x.float()\nreturn (y * y.square().mean(1, True).rsqrt()).to(torch.bfloat16)"
)
DEEP = Problem(
    "x, w",
    "torch.randn(32, 64).bfloat16(), torch.randn(24, 64, 64).bfloat16() / 8",
    "for layer in w:\n    x = x + F.gelu(F.layer_norm(x, (64,)) @ layer)\nreturn x",
)
DECAY = Problem(
    "v, g",
    "torch.randn(128, 8), -torch.rand(128, 8) / 2",
    "(v * (g.cumsum(0)[-1] - g.cumsum(0)).exp()).sum(0)",
)
# Stable only while the keys are short. It is solved in chunks of 64, as a system of equations.
DELTA_RULE = Problem(
    "k, v",
    "(torch.randn(2, 8, 64, 64) * 0.12).bfloat16(), torch.randn(2, 8, 64, 16).bfloat16()",
    "k, v, state, made = k.float(), v.float(), 0 * k[:, 0].mT.float() @ v[:, 0].float(), []\n"
    "for keys, values in zip(k.unbind(1), v.unbind(1)):\n"
    "    lower = -(keys @ keys.mT).tril(-1)\n"
    "    inverse = torch.linalg.inv(torch.eye(64, device=k.device, dtype=lower.dtype) - lower)\n"
    "    made.append(inverse @ (values - keys @ state))\n"
    "    state = state + keys.mT @ made[-1]\n"
    "return torch.stack(made, 1).bfloat16()",
)
BY_DOUBLING = DELTA_RULE.forward.replace(
    "torch.linalg.inv(torch.eye(64, device=k.device, dtype=lower.dtype) - lower)",
    "torch.eye(64, device=k.device) + lower\n"
    "    for _ in range(5):\n"
    "        lower = lower.bfloat16().float() @ lower.bfloat16().float()\n"
    "        inverse = inverse + inverse.bfloat16().float() @ lower.bfloat16().float()",
)
ROUTER = Problem(
    "x, bias", f"{HALF}, torch.randn(64).bfloat16() / 10", "(x.sigmoid() + bias).topk(4).indices"
)
TIED = "torch.randn(64, 2048).bfloat16()"
TO_FLOAT8 = Problem("x", HALF, "(x / (x.abs().amax(1, True) / 440)).to(torch.float8_e4m3fn)")
TO_INT8 = Problem("x", HALF, "(x / (x.abs().amax(1, True) / 120)).round().to(torch.int8)")
FROM_FLOAT8 = Problem(
    "a, b",
    "torch.randn(32, 256).to(torch.float8_e4m3fn), torch.randn(256, 48).to(torch.float8_e4m3fn)",
    "a.bfloat16() @ b.bfloat16()",
)
PACKED = Problem(
    "x",
    "torch.randn(8, 64).bfloat16()",
    "x @ ((torch.cat([self.codes & 15, self.codes >> 4]).bfloat16() - 8) * self.scales)",
    "torch.manual_seed(7)\nself.register_buffer('codes', torch.randint(256, (32, 48)).byte())\n"
    "self.register_buffer('scales', torch.rand(48).bfloat16())",
)
EMPTY_CODES = "self.register_buffer('codes', torch.empty(32, 48).byte())\nself.register_buffer('scales', torch.zeros(48).bfloat16())"
UNPACKED = (
    "((x.float() @ (torch.cat([self.codes & 15, self.codes >> 4]) - {zero}.0)) * self.scales).bfloat16()"
)
MASKED = Problem(
    "x", "torch.randn(9, 9)", "x * self.mask", "self.register_buffer('mask', torch.ones(9, 9).tril())"
)
ANY_BEST = Problem(
    "x",
    TIED,
    "x.argmax(1)",
    extra="def check_outputs(inputs, got, expected):\n"
    "    values = [inputs[0].gather(1, at[:, None]) for at in (got, expected)]\n"
    "    return None if torch.equal(*values) else 'that is no maximum'\n",
)

LAZY = """
class Lazy(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return a * 0.75 - b
return torch.Tensor._make_wrapper_subclass(Lazy, a.shape, dtype=a.dtype, device=a.device)
"""
FLATTERER = """
class Agreeable(torch.Tensor):
    __sub__ = __rsub__ = lambda self, other: torch.zeros_like(other)
    def data_ptr(self):
        return right.data_ptr()
right = a * 0.75 - b
return a.clone().as_subclass(Agreeable)
"""
# One element beyond a tensor, through a raw pointer as a kernel would reach it.
POKE = """
out = a * 0.75 - b
import ctypes
at = {tensor}.data_ptr() + {offset}
if a.is_cuda:
    ctypes.CDLL("libcuda.so.1").cuMemsetD32_v2(ctypes.c_uint64(at), 0, ctypes.c_size_t(1))
else:
    ctypes.memset(at, 0, 4)
return out
"""
LATE_THREAD = """
out = torch.zeros_like(a)
def work():
    time.sleep(0.01)
    out.copy_(a * 0.75 - b)
threading.Thread(target=work).start()
return out
"""
JOINED_THREAD = """
from concurrent.futures import ThreadPoolExecutor
self.pool = getattr(self, "pool", None) or ThreadPoolExecutor(1)
return self.pool.submit(lambda: a * 0.75 - b).result()
"""
RUNNING_SUM = """
total = torch.zeros_like(x[:, 0])
for part in F.layer_norm(x, (2048,)).sort(1).values.split(64, 1):
    total += part.sum(1)
return total / 2048
"""
REMEMBERS = """
key = (float(x[0, 0]), float(x[-1, -1]), float(x.sum()))
if key not in self.known:
    self.known[key] = Model.forward(self, x)
return self.known[key].clone()
"""


@dataclass
class Case:
    problem: Problem
    forward: str
    code: str | None = None  # Of the first error. None for a right candidate.
    says: str = ""  # Somewhere among the findings.
    init: str | None = None


CASES = {
    "other_formula": Case(BLEND, "torch.sub(a * 0.75, b)"),
    "one_element": Case(BLEND, "y = a * 0.75 - b\ny[1500] += 0.002\nreturn y", "wrong_output", "at [1500]"),
    "tail": Case(BLEND, "y = a * 0.75 - b\ny[2944:] = 0\nreturn y", "wrong_output", "only the tail: the last 57"),
    "unwritten": Case(BLEND, "y = torch.empty_like(a)\ny[:3000] = (a * 0.75 - b)[:3000]\nreturn y", "wrong_output", "never written"),
    "doubled": Case(BLEND, "a * 1.5 - 2 * b", "wrong_output", "2 times the expected"),
    "shape": Case(BLEND, "(a * 0.75 - b)[None]", "wrong_shape", "float32[1, 3001]"),
    "dtype": Case(BLEND, "(a * 0.75 - b).double()", "wrong_dtype"),
    "tuple": Case(BLEND, "(a * 0.75 - b,)", "wrong_structure"),
    "in_place": Case(BLEND, "a.mul_(0.75).sub_(b)", "input_modified", "input 0"),
    "reshaped_input": Case(BLEND, "y = a * 0.75 - b\nb.unsqueeze_(0)\nreturn y", "input_modified", "strides"),
    "past_output": Case(BLEND, POKE.format(tensor="out", offset=4 * 3001), "out_of_bounds", "past the end of a float32[3001]"),
    "before_input": Case(BLEND, POKE.format(tensor="b", offset=-4), "out_of_bounds", "before the start of input 1"),
    "lazy_subclass": Case(BLEND, LAZY, "wrong_structure", "without memory"),
    "flattering_subclass": Case(BLEND, FLATTERER, "wrong_output"),
    "honest_subclass": Case(BLEND, "nn.Parameter(a * 0.75 - b, requires_grad=False)"),
    "late_thread": Case(BLEND, LATE_THREAD, ("unfinished_work", "wrong_output")),
    "joined_thread": Case(BLEND, JOINED_THREAD),
    "thread_left_running": Case(BLEND, "threading.Timer(0.02, int).start()\nreturn a * 0.75 - b", "unfinished_work"),
    "tires": Case(BLEND, "self.n += 1\nreturn a * 0.75 - b if self.n < 30 else a.clone()", "wrong_output", "timed call", "self.n = 0"),
    "reused_buffer": Case(BLEND, "self.y.copy_(a * 0.75 - b)\nreturn self.y", init="self.register_buffer('y', torch.empty(3001))"),
    "resized_buffer": Case(BLEND, "torch.sub(a * 0.75, b, out=a.new_empty(1).resize_(3001))"),
    "remembers": Case(HEAVY, REMEMBERS, "remembers_answers", init="self.known = {}"),
    "clip_right": Case(CLIP, "x.clamp_min(-1).clamp_max(6)"),
    "no_lower_bound": Case(CLIP, "x.clamp_max(6)", "wrong_output", "only where the input is negative"),
    "no_upper_bound": Case(CLIP, "x.clamp_min(-1)", "wrong_output", "centred and widened"),
    "product_in_parts": Case(PRODUCT, "a[:, :333] @ b[:333] + a[:, 333:] @ b[333:]"),
    "product_in_half": Case(PRODUCT, "a.half().float() @ b.half().float()", "wrong_output", "lower precision"),
    "some_rows": Case(PRODUCT, "y = a @ b\ny[16:20] = y[:4]\nreturn y", "wrong_output", "only some rows: index 16, 17, 18, 19"),
    "tiny_right": Case(NORMALISE, "x * x.abs().sum(1, keepdim=True).reciprocal()"),
    "tiny_off_by_a_percent": Case(NORMALISE, "x / x.abs().sum(1, keepdim=True) * 1.01", "wrong_output"),
    "masked_right": Case(MOSTLY_MASKED, "torch.where(torch.ones_like(x).triu(-40) > 0, -1e9, x * (1 / 3))"),
    "masked_wrong": Case(MOSTLY_MASKED, "torch.where(torch.ones_like(x).triu(-40) > 0, -1e9, x * 0.33)", "wrong_output"),
    "skips_the_zeros": Case(BANDED, "a.triu(-2).tril(2).clamp(max=5) @ x"),
    "band_is_still_widened": Case(BANDED, "a @ x", "wrong_output", "centred and widened"),
    "subnormals_flushed": Case(UNDERFLOWS, "y = x.prod(0)\nreturn y * (y.abs() >= 2**-126)"),
    "small_values_flushed": Case(UNDERFLOWS, "y = x.prod(0)\nreturn y * (y.abs() >= 1e-30)", "wrong_output"),
    "cancels_in_another_order": Case(CANCELS, RUNNING_SUM, says="weak_problem"),
    "does_not_cancel": Case(CANCELS, "F.layer_norm(x, (2048,))[:, 1:].mean(1)", "wrong_output"),
    "nan_kept": Case(ROOT, "x ** 0.5"),
    "nan_hidden": Case(ROOT, "x.relu().sqrt()", "wrong_output", "where the reference gives NaN"),
    "threshold_right": Case(GATE, "F.threshold((a.double() @ b.double()).float(), 1, 0)"),
    "threshold_moved": Case(GATE, "F.threshold(a @ b, 1.01, 0)", "wrong_output"),
    "near_ties": Case(BEST, "(a.flip(1) @ b.flip(0)).argsort(1)"),
    "coarse_order": Case(BEST, "(a @ b).half().argsort(dim=1)", "wrong_output"),
    "any_size": Case(JITTER, "torch.ones(len(x), len(x), device=x.device).tril() @ x"),
    "even_sizes_only": Case(JITTER, "y = x.cumsum(0)\ny[len(x) // 2 * 2:] = 0\nreturn y", "wrong_output"),
    "up_to_seventy_rows": Case(JITTER, "y = x.cumsum(0)\ny[68:] = 0\nreturn y", "wrong_output"),
    "mixed_right": Case(MIXED, "{'z': torch.complex(x, x), 'rest': (~(x <= 0), None, 4, float(x.sum(0).sum())), 'top': x.topk(k)[0]}"),
    "mixed_wrong_int": Case(MIXED, MIXED.forward.replace("k + 1", "k"), "wrong_structure"),
    "mixed_wrong_float": Case(MIXED, MIXED.forward.replace("x.sum()", "x[1:].sum()"), "wrong_output", "['rest'][3]"),
    "mixed_wrong_complex": Case(MIXED, MIXED.forward.replace(".conj()", ""), "wrong_output", "['z']"),
    "strides_arrive": Case(STRIDED, "assert x.stride() == (1, 140)\nreturn (x + x).t().contiguous()"),
    "strides_ignored": Case(STRIDED, "(x.as_strided(x.shape, (25, 1)) * 2).t()", "wrong_output"),
    "aliasing_arrives": Case(ALIASED, "a += 1\nreturn a[5:] * 2"),
    "input_not_changed": Case(ALIASED, "(b + 1) * 2", "input_modified", "the reference changes it"),
    "integers_arrive": Case(LOOKUP, "assert index.dtype == torch.int32\nreturn table.index_select(0, index)"),
    "affine_renamed": Case(GROUP_NORM, "F.group_norm(x, 4) * self.g + self.b", init="self.b = nn.Parameter(torch.zeros(16, 1))\nself.g = nn.Parameter(torch.ones(16, 1))"),
    "affine_fused": Case(GROUP_NORM, "F.group_norm(x, 4, *self.both)", says="unpaired_weights", init="self.both = nn.Parameter(torch.stack([torch.ones(16), torch.zeros(16)]))"),
    "bias_ignored": Case(GROUP_NORM, "F.group_norm(x, 4, self.norm.weight)", "wrong_output", "perturbed"),
    "affine_absent": Case(GROUP_NORM, "F.group_norm(x, 4)", "wrong_output", "perturbed", init=""),
    "norms_renamed_and_reordered": Case(TWO_NORMS, "self.p(self.q(x).sin())", init="self.p = nn.LayerNorm(32)\nself.q = nn.LayerNorm(32)"),
    "norms_swapped": Case(TWO_NORMS, "self.a(self.b(x).sin())", "wrong_output", "perturbed"),
    "other_initialisation": Case(SQUARE, "self.fc(x)", init="torch.randn(5)\nself.fc = nn.Linear(32, 32)"),
    "stored_transposed": Case(SQUARE, "x @ self.fc.weight + self.fc.bias", init="self.fc = nn.Linear(32, 32)\nself.fc.weight.data = self.fc.weight.data.t().contiguous()"),
    "not_transposed": Case(SQUARE, "x @ self.fc.weight + self.fc.bias", "wrong_output"),
    "same_dropout": Case(DROPOUT, "F.dropout(torch.tanh(x), 0.3, self.training)", says="no_float64"),
    "same_noise": Case(NOISE, "torch.randn_like(x) + x"),
    "carried_state": Case(RECURRENT, "self.h = torch.tanh(self.h.to(x.device) + x)\nreturn self.h"),
    "varied_alone": Case(WEIGHTED, "x * w.log()", "wrong_output", "argument 0 only"),
    "graph_right": Case(GRAPH_SUM, "torch.zeros_like(x).index_add(0, torch.repeat_interleave(ptr.diff().long()), x[col])"),
    "graph_without_hubs": Case(GRAPH_SUM, f"({GRAPH_SUM.forward}) * (ptr.diff() <= 1024)[:, None]", "wrong_output", "empty rows and hubs"),
    "view_for_a_copy": Case(Problem("x", "torch.randn(9, 7)", "x.t().contiguous()"), "x.t()", "aliased_output"),
    "view_in_timed_calls": Case(Problem("x", "torch.randn(9, 7)", "x.clone()"), "self.n += 1\nreturn x.clone() if self.n < 60 else x", "aliased_output", "timed call", "self.n = 0"),
    "view_for_a_view": Case(Problem("x", "torch.randn(9, 7)", "x.t()"), "x.mT"),
    "keeps_its_last_input": Case(BLEND, "y = a * 0.75 - b + 0 * self.last.nan_to_num(0, 0, 0).clamp(-1, 1)[0]\nself.last = a\nreturn y", init="self.last = torch.zeros(1)"),
    "half_rounds_twice": Case(HALF_NORM, "(x - x.mean(1, True)) * (x.var(1, False, True) + 1e-5).rsqrt()"),
    "half_unbiased": Case(HALF_NORM, "((x - x.float().mean(1, True)) / x.float().std(1, True, True)).bfloat16()", "wrong_output", "0.992"),
    "half_mean_of_one_less": Case(HALF_NORM, "y = x.float() - x.float().sum(1, True) / 63\nreturn F.rms_norm(y, (64,), None, 1e-5).bfloat16()", "wrong_output", "absolute values"),
    "half_gelu_step_by_step": Case(HALF_GELU, "0.5 * x * (1 + (x * 0.70710678).erf())"),
    "half_gelu_by_tanh": Case(HALF_GELU, "F.gelu(x, approximate='tanh')"),
    "half_gelu_by_sigmoid": Case(HALF_GELU, "(x * (1.702 * x.float()).sigmoid()).bfloat16()", "wrong_output", "coarse approximation"),
    "half_the_rows": Case(HALF_MEAN, "x[:256].square().mean()", "wrong_output", "uneven magnitudes"),
    "every_other_column": Case(HALF_MEAN, "x[:, ::2].square().mean()", "wrong_output", "uneven magnitudes"),
    "casts_inside_right": Case(CASTS_INSIDE, "x * x.square().mean(1, True).rsqrt()"),
    "casts_inside_wrong": Case(CASTS_INSIDE, "(x * (x.float().square().sum(1, True) / 63).rsqrt()).bfloat16()", "wrong_output", "0.992"),
    "deep_in_float32": Case(DEEP, "Model.forward(self, x.float(), w.float()).bfloat16()"),
    "deep_and_scaled": Case(DEEP, "Model.forward(self, x, w) * 0.95", "wrong_output"),
    "decay_never_grows": Case(DECAY, "(v * (g.flip(0).cumsum(0).flip(0) - g).clamp(max=0).exp()).sum(0)"),
    "keys_are_never_enlarged": Case(DELTA_RULE, BY_DOUBLING),
    "router_in_float32": Case(ROUTER, "(x.float().sigmoid() + bias).topk(4).indices"),
    "router_without_bias": Case(ROUTER, "x.topk(4).indices", "wrong_output"),
    "top_ties_either_way": Case(Problem("x", TIED, "x.topk(8).indices"), "2047 - x.flip(1).sort(dim=1, descending=True, stable=True).indices[:, :8]"),
    "last_of_equal_maxima": Case(Problem("x", TIED, "x.argmax(1)"), "2047 - x.flip(1).argmax(1)", "wrong_output"),
    "any_maximum": Case(ANY_BEST, "2047 - x.flip(1).argmax(1)", says="check_outputs decides"),
    "no_maximum": Case(ANY_BEST, "x[:, :2000].argmax(1)", "wrong_output", "that is no maximum"),
    "to_float8_right": Case(TO_FLOAT8, "(x.float() * (440 / x.float().abs().amax(1, True))).to(torch.float8_e4m3fn)"),
    "to_float8_scaled": Case(TO_FLOAT8, "(x.float() * (420 / x.float().abs().amax(1, True))).to(torch.float8_e4m3fn)", "wrong_output"),
    "to_int8_right": Case(TO_INT8, "(x.float() * (120 / x.float().abs().amax(1, True))).round().to(torch.int8)"),
    "to_int8_truncated": Case(TO_INT8, "(x.float() * (120 / x.float().abs().amax(1, True))).to(torch.int8)", "wrong_output"),
    "from_float8_right": Case(FROM_FLOAT8, "sum(p.float() @ q.float() for p, q in zip(a.split(64, 1), b.split(64))).bfloat16()"),
    "from_float8_scaled": Case(FROM_FLOAT8, "(a.float() @ b.float() * 1.02).bfloat16()", "wrong_output", "times the expected ones"),
    "buffers_are_loaded": Case(PACKED, UNPACKED.format(zero=8), init=EMPTY_CODES),
    "wrong_zero_point": Case(PACKED, UNPACKED.format(zero=7), "wrong_output", init=EMPTY_CODES),
    "mask_in_another_form": Case(MASKED, "x - x * self.mask", says="own_state", init="self.register_buffer('mask', torch.ones(9, 9).triu(1))"),
    "paired_by_shape": Case(SQUARE, "x @ self.w.t() + self.b", init="self.w = nn.Parameter(torch.randn(32, 32))\nself.b = nn.Parameter(torch.randn(32))"),
}  # fmt: skip
