"""Small problems and solutions in the formats of SOL-ExecBench, FlashInfer Trace and GPU MODE."""

import json

# The reference sleeps, which leaves a timing on the CPU beyond doubt, and so short.
NORM = """import time
import torch

def run(x, norm_weight, eps):
    time.sleep(0.001)
    scale = torch.rsqrt(x.pow(2).mean(-1) + eps)
    return x * scale[:, None] * norm_weight, scale
"""
RETURNING = NORM.replace("time.sleep(0.001)", "pass")
WRITING = """import torch

def run(x, norm_weight, eps, y, scale):
    scale.copy_(torch.rsqrt(x.pow(2).mean(-1) + eps))
    y.copy_(x * scale[:, None] * norm_weight)
"""
ACCUMULATING = WRITING.replace("y.copy_", "y.add_")
WITHOUT_WEIGHT = RETURNING.replace(" * norm_weight", "")
TRITON = """import triton
import triton.language as tl

@triton.jit
def norm(x, weight, eps, y, scale):
    at = tl.program_id(0) * 16 + tl.arange(0, 16)
    row = tl.load(x + at)
    factor = tl.rsqrt(tl.sum(row * row) / 16 + eps)
    tl.store(y + at, row * factor * tl.load(weight + at % 16))
    tl.store(scale + tl.program_id(0), factor)

def run(x, norm_weight, eps, y, scale):
    norm[(len(x),)](x, norm_weight, eps, y, scale)
"""

NORM_LOOP = """
  for (int64_t row = 0; row < rows; ++row) {
    double sum = 0;
    for (int64_t i = 0; i < width; ++i) sum += x[row * width + i] * x[row * width + i];
    scale[row] = 1 / std::sqrt(sum / width + eps);
    for (int64_t i = 0; i < width; ++i) y[row * width + i] = x[row * width + i] * scale[row] * weight[i];
  }
"""
NORM_HEADER = f"""#include <cmath>
#include <cstdint>
inline void norm_rows(const float* x, const float* weight, double eps, float* y, float* scale, int64_t rows, int64_t width) {{{NORM_LOOP}}}
"""
INLINE = f'''import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""{NORM_HEADER}
void launch(torch::Tensor x, torch::Tensor weight, double eps, torch::Tensor y, torch::Tensor scale, int64_t width) {{
  norm_rows(x.data_ptr<float>(), weight.data_ptr<float>(), eps, y.data_ptr<float>(), scale.data_ptr<float>(), x.size(0), width);
}}
"""
extension = load_inline(name="norm", cpp_sources=SOURCE, functions=["launch"])

def run(x, norm_weight, eps):
    """Allocates, and calls."""
    rows, width = x.shape
    x = x.contiguous()
    y = torch.empty_like(x)
    scale = torch.empty((rows,), dtype=torch.float32, device=x.device)
    extension.launch(x, norm_weight.contiguous(), eps, y, scale, 2 * width // 2)
    return y, scale
'''
CUDA = """#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
__global__ void norm_rows(const float* x, const float* weight, float eps, float* y, float* scale) {
  const int at = blockIdx.x * 16 + threadIdx.x;
  float sum = x[at] * x[at];
  for (int step = 8; step > 0; step /= 2) sum += __shfl_xor_sync(0xffff, sum, step);
  const float factor = rsqrtf(sum / 16 + eps);
  y[at] = x[at] * factor * weight[threadIdx.x];
  if (threadIdx.x == 0) scale[blockIdx.x] = factor;
}
void run(torch::Tensor x, torch::Tensor weight, double eps, torch::Tensor y, torch::Tensor scale) {
  norm_rows<<<x.size(0), 16, 0, at::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), weight.data_ptr<float>(), eps, y.data_ptr<float>(), scale.data_ptr<float>());
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("run", &run); }
"""
TVM_FFI = """#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>
#include "inner/norm.h"
using tvm::ffi::TensorView;
static float* at(TensorView tensor) { return static_cast<float*>(tensor.data_ptr()); }
void norm(TensorView x, TensorView weight, double eps, TensorView y, TensorView scale) {
  norm_rows(at(x), at(weight), eps, at(y), at(scale), x.size(0), x.size(1));
}
TVM_FFI_DLL_EXPORT_TYPED_FUNC(run, norm);
"""


def definition(**changes):
    return {
        "name": "norm",
        "op_type": "rmsnorm",
        "description": "Scales each row.",
        "axes": {"rows": {"type": "var"}, "width": {"type": "const", "value": 16}},
        "inputs": {
            "x": {"shape": ["rows", "width"], "dtype": "float32"},
            "norm_weight": {"shape": ["width"], "dtype": "float32", "description": None},
            "eps": {"shape": None, "dtype": "float32"},
        },
        "outputs": {
            "y": {"shape": ["rows", "width"], "dtype": "float32"},
            "scale": {"shape": ["rows"], "dtype": "float32"},
        },
        "reference": NORM,
        "a_key_of_the_future": 1,
    } | changes


def workload(rows, **inputs):
    inputs = {"x": {"type": "random"}, "eps": {"type": "scalar", "value": 1e-5}} | inputs
    return {"uuid": f"id{rows}", "axes": {"rows": rows}, "inputs": inputs}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    return path


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def sol_problem(root, workloads=None, name="L1/007_norm", **changes):
    write(root / name / "workload.jsonl", lines(workloads or [workload(9), workload(5)]))
    return write(root / name / "definition.json", definition(**changes)).parent


def flashinfer_problem(root, workloads=None, **changes):
    traces = ({"definition": "norm", "workload": one, "solution": None} for one in workloads or [workload(9)])
    write(root / "workloads" / "any" / "name.jsonl", lines(traces))
    return write(root / "definitions" / "rmsnorm" / "norm.json", definition(**changes))


def solution(files, name="mine", definition="norm", **spec):
    usual = {"target_hardware": ["LOCAL"], "entry_point": f"{next(iter(files))}::run"}
    usual |= {} if "language" in spec else {"languages": ["pytorch"]}
    sources = [{"path": path, "content": content} for path, content in files.items()]
    return {
        "name": name,
        "definition": definition,
        "author": "tests",
        "spec": usual | spec,
        "sources": sources,
    }


TASK = """# A comment.
files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "task.py", "source": "task.py"}
  - {"name": "utils.py", "source": "../shared_utils.py"}
  - {"name": "reference.py", "source": "reference.py"}
  - {"name": "eval.py", "source": "../never_read.py"}
lang: "py"
description: |
  The positions of the largest values,
  in any order.
config:
  main: "eval.py"
ranking_by: geom
tests:
  - {"size": 7, "signed": False, "seed": 1}
benchmarks:
  - {"size": 64, "signed": True, "seed": 2}
  - size: 32
    signed: true
    seed: 3
"""
TASK_REFERENCE = """import time
import torch
from task import COUNT
from utils import same_set

def generate_input(size, signed, seed):
    generator = torch.Generator(device="cuda")
    generator.manual_seed(seed)
    values = torch.empty(size, device='cuda').normal_(generator=generator)
    out = torch.empty(COUNT, dtype=torch.int64, device="cuda")
    return values if signed else values.abs(), {"weight": torch.ones(size).cuda()}, out

def ref_kernel(data):
    time.sleep(0.001)
    values, weights, out = data
    out[...] = (values * weights["weight"]).topk(COUNT).indices
    return out

def check_implementation(data, output):
    return same_set(output, ref_kernel(data)), "other positions"
"""
SUBMISSION = """from task import COUNT

def custom_kernel(data):
    values, weights, out = data
    return (values * weights["weight"]).argsort()[-COUNT:].int()
"""


def gpu_mode_problem(root):
    folder = root / "problems" / "practice" / "top"
    board = "problems:\n  - directory: practice/top\n    name: top_v2\n    gpus: [H100]\n"
    write(folder.parents[1] / "practice.yaml", board)
    write(
        folder.parent / "shared_utils.py",
        "def same_set(a, b):\n    return set(a.tolist()) == set(b.tolist())\n",
    )
    write(folder / "task.py", "COUNT = 3\n")
    write(folder / "reference.py", TASK_REFERENCE)
    return write(folder / "task.yml", TASK)
