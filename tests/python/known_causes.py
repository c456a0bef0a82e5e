"""GPU kernels with one known fault each, and what following the right hint makes of them."""

from dataclasses import dataclass
from pathlib import Path

GUIDES = Path(__file__).resolve().parents[2] / "python" / "winnow" / "guides"


@dataclass
class Cause:
    name: str
    bound: str
    hint: str
    problem: str
    candidate: str
    fixed: str | None = None


def problem(body, inputs, arguments="x"):
    return f"""import torch


class Model(torch.nn.Module):
    def forward(self, {arguments}):
        {body}


def get_inputs():
    return [{inputs}]


def get_init_inputs():
    return []
"""


def candidate(kernel, launch, arguments="x", result="out"):
    """In `launch`, `in` and `to` point at the first input and the output, and `n` is their size."""
    parameters = ", ".join(f"torch::Tensor {name}" for name in arguments.split(", "))
    return f'''import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
{kernel}

torch::Tensor run({parameters}) {{
  auto out = torch::empty_like(x);
  float *in = (float*)x.data_ptr(), *to = (float*)out.data_ptr();
  int n = x.numel();
  (void)in, (void)to, (void)n;
  {launch.replace(">>>", ", 0, at::cuda::getCurrentCUDAStream()>>>")}
  return {result};
}}
"""
ext = load_inline("known", "torch::Tensor run({parameters});", SOURCE, functions=["run"])


class ModelNew(torch.nn.Module):
    def forward(self, {arguments}):
        return ext.run({arguments})
'''


def edited(text, *edits):
    for old, new in edits:
        assert old in text, old
        text = text.replace(old, new)
    return text


def from_guide(file, *edits):
    return edited((GUIDES / file).read_text(), *edits)


def copy_of(count):
    return problem("return x.clone()", f"torch.randn({count}, device='cuda')")


WIDE_COPY = """
__global__ void copy(const float4* in, float4* to, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) to[i] = in[i];
}"""

STRIDED_COPY = """
__global__ void copy(const float* in, float* to, int n) {
  int t = blockIdx.x * blockDim.x + threadIdx.x;
  int i = INDEX;
  to[i] = in[i];
}"""

TRANSPOSE = """
__global__ void transpose(const float* in, float* to, int side) {
  __shared__ float tile[32][WIDTH];
  int x = blockIdx.x * 32, y = blockIdx.y * 32;
  for (int r = 0; r < 32; r += 8) tile[threadIdx.y + r][threadIdx.x] = in[(y + threadIdx.y + r) * side + x + threadIdx.x];
  __syncthreads();
  for (int r = 0; r < 32; r += 8) to[(x + threadIdx.y + r) * side + y + threadIdx.x] = tile[threadIdx.x][threadIdx.y + r];
}"""

CENTRE_COLUMNS = """
__global__ void __launch_bounds__(BOUNDS) centre(const float* in, float* to, int columns) {
  int c = blockIdx.x * blockDim.x + threadIdx.x;
  float values[64], sum = 0;
#pragma unroll
  for (int r = 0; r < 64; ++r) sum += values[r] = in[r * columns + c];
#pragma unroll
  for (int r = 0; r < 64; ++r) to[r * columns + c] = values[r] - sum / 64;
}"""

MULTIPLY_ADD = """
__global__ void iterate(const float4* in, float4* to, float a, float b) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 v = in[i];
#pragma unroll 64
  for (int k = 0; k < 512; ++k) v = {fmaf(v.x, a, b), fmaf(v.y, a, b), fmaf(v.z, a, b), fmaf(v.w, a, b)};
  to[i] = v;
}"""

PLAIN_PRODUCT = """#include <cuda_fp16.h>
__global__ void product(const __half* a, const __half* b, __half* c, int side) {
  __shared__ float left[16][65], right[16][64];
  int t = threadIdx.x, row = blockIdx.y * 64, column = blockIdx.x * 64;
  float sums[4][4] = {};
  for (int k = 0; k < side; k += 16) {
    for (int i = t; i < 1024; i += 256) {
      left[i % 16][i / 16] = __half2float(a[(row + i / 16) * side + k + i % 16]);
      right[i / 64][i % 64] = __half2float(b[(k + i / 64) * side + column + i % 64]);
    }
    __syncthreads();
    for (int j = 0; j < 16; ++j)
      for (int r = 0; r < 4; ++r)
        for (int s = 0; s < 4; ++s) sums[r][s] += left[j][t / 16 * 4 + r] * right[j][t % 16 + 16 * s];
    __syncthreads();
  }
  for (int r = 0; r < 4; ++r)
    for (int s = 0; s < 4; ++s) c[(row + t / 16 * 4 + r) * side + column + t % 16 + 16 * s] = __float2half(sums[r][s]);
}"""

TRITON_PRODUCT = """import torch
import triton
import triton.language as tl


@triton.jit
def product(a, b, c, SIDE: tl.constexpr):
    rows = tl.program_id(1) * 128 + tl.arange(0, 128)
    columns = tl.program_id(0) * 256 + tl.arange(0, 256)
    sums = tl.zeros((128, 256), tl.float32)
    for k in range(0, SIDE, 64):
        inner = k + tl.arange(0, 64)
        left = tl.load(a + rows[:, None] * SIDE + inner[None, :])
        right = tl.load(b + inner[:, None] * SIDE + columns[None, :])
        sums = tl.dot(left, right, sums)
    tl.store(c + rows[:, None] * SIDE + columns[None, :], sums.to(tl.float16))


class ModelNew(torch.nn.Module):
    def forward(self, x, y):
        out, side = torch.empty_like(x), len(x)
        product[(side // 256, side // 128)](x, y, out, side, num_warps=8, num_stages=3)
        return out
"""

SCALE_ROW = """
__global__ void scale(const float* in, float* to) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  to[i] = 2 * in[i];
}"""

PRODUCT = problem(
    "return x @ y", "*torch.randn(2, 4096, 4096, device='cuda', dtype=torch.float16)", arguments="x, y"
)
CAUSAL_ATTENTION = from_guide(
    "attention/problem.py",
    ("keys = 1536", "keys = 2048"),
    ("attention(q, k, v)", "attention(q, k, v, is_causal=True)"),
)
MASKS_EVERY_TILE = from_guide(
    "attention/in_triton.py",
    ("v + here, KEYS,", "v + here, rows + 1 - first,"),
    (
        "    new_top =",
        "    scores = tl.where(tl.arange(0, KEYS) < left, scores, -float('inf'))\n    new_top =",
    ),
)
WIDE_LAUNCH = "copy<<<BLOCKS, 256>>>((float4*)in, (float4*)to, n / 4);"
COPY_LAUNCH = "copy<<<n / 256, 256>>>(in, to, n);"
TRANSPOSE_LAUNCH = "transpose<<<dim3(128, 128), dim3(32, 8)>>>(in, to, 4096);"
CENTRE_LAUNCH = "centre<<<n / 64 / 256, 256>>>(in, to, n / 64);"

CAUSES = [
    Cause(
        "empty_launch",
        "launch",
        "stop",
        problem("x.sum()\n        return x", "torch.randn(1, device='cuda')"),
        candidate("__global__ void nothing() {}", "nothing<<<1, 1>>>();", result="x"),
    ),
    Cause(
        "perfect_copy",
        "memory",
        "stop",
        copy_of(1 << 26),
        candidate(WIDE_COPY, WIDE_LAUNCH.replace("BLOCKS", "n / 1024")),
    ),
    Cause(
        "strided_copy",
        "memory",
        "coalesce",
        copy_of(1 << 24),
        candidate(STRIDED_COPY.replace("INDEX", "t % 4096 * 4096 + t / 4096"), COPY_LAUNCH),
        candidate(STRIDED_COPY.replace("INDEX", "t"), COPY_LAUNCH),
    ),
    Cause(
        "bank_conflicts",
        "memory",
        "bank_conflicts",
        problem("return x.t().contiguous()", "torch.randn(4096, 4096, device='cuda')"),
        candidate(TRANSPOSE.replace("WIDTH", "32"), TRANSPOSE_LAUNCH),
        candidate(TRANSPOSE.replace("WIDTH", "33"), TRANSPOSE_LAUNCH),
    ),
    Cause(
        "register_spills",
        "memory",
        "spills",
        problem("return x - x.mean(0)", "torch.randn(64, 1 << 19, device='cuda')"),
        candidate(CENTRE_COLUMNS.replace("BOUNDS", "256, 8"), CENTRE_LAUNCH),
        candidate(CENTRE_COLUMNS.replace("BOUNDS", "256"), CENTRE_LAUNCH),
    ),
    Cause(
        "fma_loop",
        "compute",
        "stop",
        problem(
            "for _ in range(512):\n            x = x * 0.9990234375 + 0.0009765625\n        return x",
            "torch.randn(1 << 22, device='cuda')",
        ),
        candidate(
            MULTIPLY_ADD,
            "iterate<<<n / 1024, 256>>>((float4*)in, (float4*)to, 0.9990234375f, 0.0009765625f);",
        ),
    ),
    Cause("tensor_core_product", "compute", "stop", PRODUCT, TRITON_PRODUCT),
    Cause(
        "product_without_tensor_cores",
        "memory",  # Its operands come from shared memory, which is busier than the fma pipe.
        "tensor_cores",
        PRODUCT,
        candidate(
            PLAIN_PRODUCT,
            "product<<<dim3(64, 64), 256>>>((__half*)in, (__half*)y.data_ptr(), (__half*)to, 4096);",
            arguments="x, y",
        ),
        TRITON_PRODUCT,
    ),
    Cause(
        "one_block",
        "latency",
        "more_blocks",
        copy_of(1 << 22),
        candidate(WIDE_COPY, WIDE_LAUNCH.replace("BLOCKS", "1")),
        candidate(WIDE_COPY, WIDE_LAUNCH.replace("BLOCKS", "n / 1024")),
    ),
    Cause(
        "many_tiny_launches",
        "launch",
        "fuse_launches",
        problem("return 2 * x", "torch.randn(200, 256, device='cuda')"),
        candidate(SCALE_ROW, "for (int i = 0; i < n; i += 256) scale<<<1, 256>>>(in + i, to + i);"),
        candidate(SCALE_ROW, "scale<<<n / 256, 256>>>(in, to);"),
    ),
    Cause(
        "unpipelined_product",
        "latency",
        "pipeline_loads",
        PRODUCT,
        edited(TRITON_PRODUCT, ("num_stages=3", "num_stages=1")),
        TRITON_PRODUCT,
    ),
    Cause(
        "product_with_two_stages",
        "compute",
        "pipeline_loads",
        PRODUCT,
        edited(TRITON_PRODUCT, ("num_stages=3", "num_stages=2")),
        TRITON_PRODUCT,
    ),
    Cause(
        "serialised_product",
        "compute",
        "serial_wgmma",
        from_guide("products/problem.py"),
        from_guide("products/in_triton.py", (" K: tl.constexpr", " K")),
        from_guide("products/in_triton.py"),
    ),
    Cause(
        "attention_with_mma",
        "memory",
        "wgmma",
        from_guide("attention/problem.py"),
        from_guide("attention/in_cuda.py"),
        from_guide("attention/in_triton.py"),
    ),
    Cause(
        "unpipelined_attention",
        "latency",
        "pipeline_loads",
        from_guide("attention/problem.py"),
        from_guide("attention/in_triton.py", ("STAGES = 3", "STAGES = 1")),
        from_guide("attention/in_triton.py"),
    ),
    Cause(
        "attention_with_masked_tiles",
        "latency",
        "skip_tiles",
        CAUSAL_ATTENTION,
        MASKS_EVERY_TILE,
        edited(MASKS_EVERY_TILE, ("range(0, whole,", "range(0, (tl.program_id(0) + 1) * QUERIES,")),
    ),
    Cause(
        "unswizzled_product",
        "memory",
        "bank_conflicts",
        from_guide("products/problem.py"),
        from_guide("products/in_cuda.py", ("(pack ^ (row & 7))", "pack")),
        from_guide("products/in_cuda.py"),
    ),
    Cause(
        "small_tile_product",
        "memory",
        "tile_product",
        PRODUCT,
        edited(TRITON_PRODUCT, ("128", "64"), ("256", "64"), ("num_warps=8", "num_warps=4")),
        TRITON_PRODUCT,
    ),
    Cause(
        "spilling_product",
        "memory",
        "spills",
        PRODUCT,
        edited(TRITON_PRODUCT, ("num_warps=8", "num_warps=4")),
        TRITON_PRODUCT,
    ),
]

# For --sanitize. Each gives the right values, so only the sanitizer can tell.
SMALL_COPY = copy_of(1000)
CLEAN = candidate(WIDE_COPY, WIDE_LAUNCH.replace("BLOCKS", "1"))
READS_PAST_THE_END = candidate(
    """
__global__ void copy(const volatile float* in, float* to, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = in[i];  // FAULT
  if (i < n) to[i] = value;
}""",
    "copy<<<4, 256>>>(in, to, n);",
)
RACES = candidate(
    """
__global__ void copy(const float* in, float* to, int n) {
  __shared__ volatile float tile[256];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = 1;  // FAULT
  float other = tile[255 - threadIdx.x];  // FAULT
  if (i < n) to[i] = other == 12345 ? 0 : in[i];
}""",
    "copy<<<4, 256>>>(in, to, n);",
)
