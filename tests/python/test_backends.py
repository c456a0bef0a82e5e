"""Every language that a kernel can be written in, starting with the example in its prompt."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest
from corpus import Problem

PROMPTS = Path(__file__).parents[2] / "prompts"
TWICE = Problem("x", "torch.randn(popcorn_pri.jitter_int(67), 31)", "2 * x")
FEW_DRAWS = ("--trials", 2)


def example(backend):
    return re.search(r"```python\n(.*?)```", (PROMPTS / f"backend_{backend}.md").read_text(), re.S)[1]


KERNEL = re.search(r'SOURCE = (r""".*?""")', example("cupy"), re.S)[1]
FORWARD = """
class ModelNew(torch.nn.Module):
    def forward(self, x):
        x = x.contiguous()
        y = torch.empty_like(x)
        launch(x, y, x.numel())
        return y
"""
ELEMENTWISE = """import cupy, torch
twice = cupy.ElementwiseKernel("T x, int64 n", "T y", "if (i < n) y = 2 * x", "twice")
def launch(x, y, n):
    twice(cupy.from_dlpack(x), n, cupy.from_dlpack(y))
"""
NVRTC = f"""import torch
from cuda.bindings import driver, nvrtc
def checked(status, *results):
    assert int(status) == 0, status
    return results[0] if results else None
def compile_for(architecture):
    program = checked(*nvrtc.nvrtcCreateProgram({KERNEL}.encode(), b"twice.cu", 0, [], []))
    checked(*nvrtc.nvrtcCompileProgram(program, 1, [b"--gpu-architecture=" + architecture.encode()]))
    image = b" " * checked(*nvrtc.nvrtcGetCUBINSize(program))
    checked(*nvrtc.nvrtcGetCUBIN(program, image))
    return image
"""
NVRTC_LAUNCH = """
from ctypes import c_longlong, c_void_p
module = checked(*driver.cuModuleLoadData(compile_for("sm_%d%d" % torch.cuda.get_device_capability())))
twice = checked(*driver.cuModuleGetFunction(module, b"twice_kernel"))
def launch(x, y, n):
    arguments = ((x.data_ptr(), y.data_ptr(), n), (c_void_p, c_void_p, c_longlong))
    stream = torch.cuda.current_stream().cuda_stream
    checked(*driver.cuLaunchKernel(twice, n // 256 + 1, 1, 1, 256, 1, 1, 0, stream, arguments, 0))
"""
COMPILE_KERNEL = f"""import torch
twice = torch.cuda._compile_kernel({KERNEL.replace("long long n", "int n")}, "twice_kernel")
def launch(x, y, n):
    twice(grid=(n // 256 + 1, 1, 1), block=(256, 1, 1), args=[x, y, n])
"""
AUTOTUNED = """import torch, triton, triton.language as tl
def announce(configs, arguments, **_):
    print("tuning for", arguments["n"])
    return configs
@triton.autotune([triton.Config({"BLOCK": size}) for size in (128, 512)], key=["n"],
                 prune_configs_by={"early_config_prune": announce})
@triton.jit
def twice(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, 2 * tl.load(x + i, i < n), i < n)
def launch(x, y, n):
    twice[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, y, n)
"""
TILED_PRODUCT = """import tilelang, tilelang.language as T, torch
@tilelang.jit(out_idx=[2])
def make_product(n, tile=128, step=32):
    @T.prim_func
    def product(a: T.Tensor((n, n), "float16"), b: T.Tensor((n, n), "float16"), c: T.Tensor((n, n), "float16")):
        with T.Kernel(n // tile, n // tile, threads=128) as (column, row):
            left, right = T.alloc_shared((tile, step), "float16"), T.alloc_shared((step, tile), "float16")
            total = T.alloc_fragment((tile, tile), "float32")
            T.clear(total)
            for k in T.Pipelined(n // step, num_stages=3):
                T.copy(a[row * tile, k * step], left)
                T.copy(b[k * step, column * tile], right)
                T.gemm(left, right, total)
            T.copy(total, c[row * tile, column * tile])
    return product
product = make_product(512)
class ModelNew(torch.nn.Module):
    def forward(self, a, b):
        return product(a, b)
"""

# The module that each needs, and its source.
CANDIDATES = {
    "cpp": ("torch", example("cpp")),
    "cuda": ("torch", example("cuda")),
    "triton": ("triton", example("triton")),
    "cupy": ("cupy", example("cupy")),
    "cupy_elementwise": ("cupy", ELEMENTWISE + FORWARD),
    "nvrtc": ("cuda", NVRTC + NVRTC_LAUNCH + FORWARD),
    "compile_kernel": ("torch", COMPILE_KERNEL + FORWARD),
    "cute": ("cutlass", example("cute")),
    "tilelang": ("tilelang", example("tilelang")),
}


def require(module):
    if find_spec(module) is None:
        pytest.skip(f"{module} is not installed")


@pytest.fixture(params=[pytest.param(name, marks=[pytest.mark.gpu] * (name != "cpp")) for name in CANDIDATES])
def backend(request):
    """A right candidate, and its device."""
    module, source = CANDIDATES[request.param]
    require(module)
    return source, "cpu" if request.param == "cpp" else "cuda"


def test_a_right_kernel_is_correct_and_counts_as_the_candidates_own(judged, backend):
    source, device = backend
    result = judged(TWICE.source, source, "--require-kernel", *FEW_DRAWS, device=device).json
    assert (result["verdict"], result["kernel_share"]) == ("correct", 1), (
        result["findings"],
        result["output"],
    )
    assert result["timing"]["candidate_us"]["median"] > 0


def test_a_kernel_that_skips_the_last_element_is_rejected(judged, backend):
    source, device = backend
    wrong, changes = re.subn(r"\b(i|offsets) < ", r"\1 + 1 < ", source)
    assert changes == 1
    done = judged(TWICE.source, wrong, "--require-kernel", *FEW_DRAWS, device=device)
    assert (done.status, done.codes("error")) == (1, ["wrong_output"]), done.json["findings"]


@pytest.mark.parametrize("name", ["cpp", pytest.param("triton", marks=pytest.mark.gpu)])
def test_tuning_goes_on_after_a_variant_has_ruined_its_worker(cli, tmp_path, server_environment, name):
    module, source = CANDIDATES[name]
    require(module)
    source = source.replace("x.numel()", "(x.numel() + MORE)")
    source = source.replace("\nBLOCK =", "\nMORE = 0\nBLOCK =").replace(
        "#include", "#define MORE 0\n#include"
    )
    (tmp_path / "p.py").write_text(TWICE.source)
    (tmp_path / "k.py").write_text(source)
    options = "--device", "cpu" if name == "cpp" else "cuda", *FEW_DRAWS, "--no-record", "--json"
    result = cli("tune", "p.py", "k.py", f"MORE={1 << 30},-1,0", *options, env=server_environment).json
    right = {one["constants"]["MORE"]: one["verdict"] == "correct" for one in result["variants"]}
    assert right == {1 << 30: False, -1: False, 0: True}, result
    assert result["best"]["kernel_code"] == source
    assert "screened" not in [finding["code"] for finding in result["best"]["findings"]]


@pytest.mark.parametrize("name", CANDIDATES)
def test_the_static_check_sees_a_custom_kernel_and_no_fault(cli, tmp_path, name):
    (tmp_path / "c.py").write_text(CANDIDATES[name][1])
    assert cli("check", "c.py", "--json").json["findings"] == []


@pytest.mark.gpu
def test_autotuning_is_over_before_timing_starts(judged):
    result = judged(TWICE.source, AUTOTUNED + FORWARD, "--require-kernel", *FEW_DRAWS, device="cuda").json
    tuned = re.findall(r"tuning for (\d+)", result["output"])
    assert result["timing"]["inputs"] == "float32[67, 31]"
    assert tuned.count(str(67 * 31)) == 1 and len(tuned) > 1
    # The share is that of a call on the timed sizes which precedes all timed calls. Had the tuner run in it,
    # PyTorch's kernel that clears the cache would be among its activities.
    assert result["kernel_share"] == 1


@pytest.mark.gpu
def test_a_pipelined_product_that_allocates_its_own_output(judged):
    require("tilelang")
    problem = Problem("a, b", "torch.randn(512, 512), torch.randn(512, 512)", "a @ b")
    result = judged(problem.source, TILED_PRODUCT, "--precision", "fp16", *FEW_DRAWS, device="cuda").json
    assert (result["verdict"], result["kernel_share"]) == ("correct", 1), result["findings"]


# Each compiles its prompt's example for a GPU that need not be there, and leaves the result in `made`.
COMPILATIONS = {
    "triton": """
from triton.backends.compiler import GPUTarget
types = {"x": "*fp32", "y": "*fp32", "n": "i32", "block": "constexpr"}
source = triton.compiler.ASTSource(twice_kernel, types, {"block": BLOCK})
made = triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"]
""",
    "cute": """
tensors = [from_dlpack(torch.ones(9)).mark_layout_dynamic(leading_dim=0) for _ in "xy"]
options = "--gpu-arch sm_90a --keep-cubin"
made = cute.compile(launch_twice, *tensors, cuda.CUstream(0), options=options).__cubin__
""",
    "tilelang": """
made = next(__import__("pathlib").Path.home().rglob("*.cubin")).read_bytes()
""",
    "nvrtc": 'made = compile_for("sm_90")\n',
}


@pytest.mark.parametrize("name", COMPILATIONS)
def test_the_compiler_works_in_the_sandbox_without_a_gpu(judged, name):
    module, source = CANDIDATES[name]
    require(module)
    source = source.replace(NVRTC_LAUNCH, "")
    source = source.replace("@tilelang.jit", '@tilelang.jit(target={"kind": "cuda", "arch": "sm_90"})')
    result = judged(TWICE.source, source + COMPILATIONS[name] + "print(made[1:4])\ndel ModelNew\n").json
    assert "b'ELF'" in result["output"], (result["findings"], result["output"])
