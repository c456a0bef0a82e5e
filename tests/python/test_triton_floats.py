"""Triton compiles for a GPU without one."""

import pytest
import torch
from winnow._shipped import triton_floats

triton = pytest.importorskip("triton")
tl = triton.language


@triton.jit
def fading_sum(y, x, count, fade, exact: tl.float64, BIAS: tl.constexpr):
    """A float64 `fade` would change the type of `total` in the loop."""
    total = BIAS
    for at in range(count):
        total = total * fade + tl.load(x + at)
    tl.store(y, total + exact)


TUNED = triton.heuristics({"BIAS": lambda _: 0.5})(fading_sum)


def compiled_as_inductor_does(kernel, **constants):
    constants["BIAS"] = 0.5
    types = dict(zip(kernel.arg_names, ["*fp64", "*fp32", "i32", "fp64", "fp64"], strict=False))
    source = triton.compiler.ASTSource(kernel, types | dict.fromkeys(constants, "constexpr"), constants)
    return triton.compile(source, target=triton.backends.compiler.GPUTarget("cuda", 90, 32)).asm["ttir"]


def test_floats_are_narrowed_but_for_constants_and_declared_doubles(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    narrow = triton_floats.narrowing(TUNED, ("fade", "exact", "BIAS"))
    assert compiled_as_inductor_does(narrow.fn).count("arith.truncf") == 1
    assert "arith.truncf" not in compiled_as_inductor_does(narrow.fn, fade=0.9)
    with pytest.raises(triton.CompilationError, match="fp64"):
        compiled_as_inductor_does(TUNED.fn)


@pytest.mark.gpu
def test_a_traced_launch_gives_what_a_plain_one_does():
    @torch.library.triton_op("winnow_tests::fading_sum", mutates_args=())
    def traced(x: torch.Tensor) -> torch.Tensor:
        y = x.new_empty(1, dtype=torch.float64)
        triton_floats.Traced(fading_sum)[(1,)](y, x, len(x), 0.9, exact=0.25, BIAS=0.5)
        return y

    x, wanted = torch.rand(9, device="cuda"), torch.empty(1, dtype=torch.float64, device="cuda")
    fading_sum[(1,)](wanted, x, len(x), 0.9, exact=0.25, BIAS=0.5)
    assert torch.equal(torch.compile(traced, fullgraph=True)(x), wanted)
