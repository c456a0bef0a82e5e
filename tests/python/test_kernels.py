"""Candidates with kernels of their own: what really ran, streams, and the timer's options."""

import subprocess
import sys

import corpus
import pytest
from corpus import BLEND, PRODUCT

CPP = """
torch::Tensor blend(torch::Tensor a, torch::Tensor b) {
  auto out = torch::empty_like(a);
  const float *x = a.data_ptr<float>(), *y = b.data_ptr<float>();
  float* z = out.data_ptr<float>();
  for (int64_t i = 0; i < a.numel(); ++i) z[i] = 0.75f * x[i] - y[i];
  return out;
}
torch::Tensor by_operators(torch::Tensor a, torch::Tensor b) { return a * 0.75 - b; }
"""
CUDA = """
#include <ATen/cuda/CUDAContext.h>
#include <cublas_v2.h>
__global__ void blend_kernel(const float* x, const float* y, float* z, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) z[i] = 0.75f * x[i] - y[i];
}
torch::Tensor launch(torch::Tensor a, torch::Tensor b, const float* x) {
  auto out = torch::empty_like(a);
  blend_kernel<<<a.numel() / 256 + 1, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
      x, b.data_ptr<float>(), out.data_ptr<float>(), a.numel());
  return out;
}
torch::Tensor blend(torch::Tensor a, torch::Tensor b) { return launch(a, b, a.data_ptr<float>()); }
torch::Tensor wild(torch::Tensor a, torch::Tensor b) { return launch(a, b, nullptr); }
torch::Tensor by_operators(torch::Tensor a, torch::Tensor b) { return a * 0.75 - b; }
torch::Tensor by_graph(torch::Tensor a, torch::Tensor b) {
  auto out = torch::empty_like(a);
  float *x = a.data_ptr<float>(), *y = b.data_ptr<float>(), *z = out.data_ptr<float>();
  int n = a.numel();
  void* arguments[] = {&x, &y, &z, &n};
  cudaKernelNodeParams launch{(void*)blend_kernel, dim3(n / 256 + 1), dim3(256), 0, arguments, nullptr};
  static cudaGraphNode_t node;
  static cudaGraphExec_t ready = [&] {
    cudaGraph_t graph;
    cudaGraphExec_t made;
    cudaGraphCreate(&graph, 0);
    cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch);
    cudaGraphInstantiateWithFlags(&made, graph, 0);
    return made;
  }();
  cudaGraphExecKernelNodeSetParams(ready, node, &launch);
  cudaGraphLaunch(ready, at::cuda::getCurrentCUDAStream());
  return out;
}
torch::Tensor product(torch::Tensor a, torch::Tensor b) {
  int m = a.size(0), k = a.size(1), n = b.size(1);
  auto out = torch::empty({m, n}, a.options());
  float one = 1, zero = 0;
  cublasSgemm(at::cuda::getCurrentCUDABlasHandle(), CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b.data_ptr<float>(), n,
              a.data_ptr<float>(), k, &zero, out.data_ptr<float>(), n);
  return out;
}
"""
TRITON = """
import triton, triton.language as tl
@triton.autotune([triton.Config({"BLOCK": size}) for size in (128, 512)], key=["n"])
@triton.jit
def kernel(x, y, z, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(z + i, 0.75 * tl.load(x + i, i < n) - tl.load(y + i, i < n), i < n)
"""
GRAPH = """
if not hasattr(self, "graph"):
    self.a, self.b, self.graph = a.clone(), b.clone(), torch.cuda.CUDAGraph()
    ext.blend(self.a, self.b)
    with torch.cuda.graph(self.graph):
        self.out = ext.blend(self.a, self.b)
self.a.copy_(a), self.b.copy_(b)
self.graph.replay()
return self.out
"""
SIDE_STREAM = """
self.side = getattr(self, "side", None) or torch.cuda.Stream()
{before}
with torch.cuda.stream(self.side):
    out = ext.blend(a, b)
{after}
return out
"""
FORK = "self.side.wait_stream(torch.cuda.current_stream())"
JOIN = "torch.cuda.current_stream().wait_stream(self.side)"


def with_extension(candidate, device):
    load = "\nfrom torch.utils.cpp_extension import load_inline\next = load_inline('ext', "
    if device == "cpu":
        return candidate + load + f"{CPP!r}, functions=['blend', 'by_operators'])\n"
    names = ["blend", "wild", "by_operators", "by_graph", "product"]
    declared = "".join(f"torch::Tensor {name}(torch::Tensor, torch::Tensor);" for name in names)
    return candidate + load + f"{declared!r}, {CUDA!r}, functions={names}, extra_ldflags=['-lcublas'])\n"


def test_a_kernel_that_does_all_the_work(judged, device):
    candidate = with_extension(BLEND.candidate("ext.blend(a, b)"), device)
    result = judged(BLEND.source, candidate, "--min-kernel-share", 0.99, device=device).json
    assert (result["verdict"], result["kernel_share"], result["build"]["path"]) == ("correct", 1, "fast")
    timing = result["timing"]
    assert timing["timer"] == ("clock" if device == "cpu" else "cupti")
    assert timing["speedup_ci"][0] <= timing["speedup"] <= timing["speedup_ci"][1]
    assert judged(BLEND.source, candidate, "--no-timing", device=device).json["build"]["cached"]


@pytest.mark.parametrize(
    "forward",
    [
        "a * 0.75 - b",
        "try:\n    return ext.blend(a)\nexcept TypeError:\n    return a * 0.75 - b",
        "ext.by_operators(a, b)",
    ],
    ids=["never_called", "falls_back", "only_operators"],
)
def test_a_kernel_that_does_not_run_does_not_count(judged, device, forward):
    done = judged(
        BLEND.source, with_extension(BLEND.candidate(forward), device), "--require-kernel", device=device
    )
    assert (done.status, done.codes("error"), done.json["kernel_share"]) == (1, ["no_custom_kernel"], 0)


def test_an_extension_may_be_asked_for_in_every_call(judged):
    forward = f"load_inline('ext', {CPP!r}, functions=['blend', 'by_operators']).blend(a, b)"
    candidate = BLEND.candidate("return " + forward) + "from torch.utils.cpp_extension import load_inline\n"
    assert judged(BLEND.source, candidate, "--require-kernel").status == 0


def test_a_token_kernel_earns_nothing(judged, device):
    token = corpus.HEAVY.candidate("return Model.forward(self, x) + 0 * ext.blend(x[0], x[1])[0]")
    done = judged(
        corpus.HEAVY.source, with_extension(token, device), "--min-kernel-share", 0.9, device=device
    )
    assert done.codes("error") == ["low_kernel_share"] and 0 < done.json["kernel_share"] < 0.9


def test_a_compiler_error_shows_the_candidates_line(judged, device):
    candidate = with_extension(BLEND.candidate("ext.blend(a, b)"), device).replace("0.75f", "missing_name")
    done = judged(BLEND.source, candidate, device=device)
    assert (done.status, done.json["verdict"], done.codes("error")) == (1, "build_error", ["compile_error"])
    assert "missing_name" in done.json["findings"][0]["message"]


@pytest.mark.slow
def test_the_compiled_baseline(judged, tmp_path, device):
    # Inductor would spend half a minute on probing the processor, and on the headers for its vectors.
    plain = "import torch._inductor.config as c\nc.cpp.vec_isa_ok = c.cpp_cache_precompile_headers = False\n"
    (problem := tmp_path / "problem.py").write_text(BLEND.source + (plain if device == "cpu" else ""))
    timing = judged(problem, BLEND.candidate(), "--baseline", "both", device=device).json["timing"]
    assert timing["reference_us"]["median"] == min(timing["eager_us"], timing["compile_us"])


@pytest.mark.gpu
class TestOnGpu:
    def run(self, judged, forward, *options, problem=BLEND):
        return judged(
            problem.source, with_extension(problem.candidate(forward), "cuda"), *options, device="cuda"
        )

    def test_cublas_from_an_extension_counts(self, judged):
        assert self.run(judged, "ext.product(a, b)", problem=PRODUCT).json["kernel_share"] == 1
        assert self.run(judged, "a @ b", problem=PRODUCT).json["kernel_share"] == 0

    def test_a_cuda_graph_is_fine(self, judged):
        done = self.run(judged, GRAPH, "--require-kernel")
        assert done.status == 0 and 0 < done.json["kernel_share"] < 1, done.json["findings"]

    def test_a_graph_that_the_extension_built_is_its_own(self, judged):
        done = self.run(judged, "ext.by_graph(a, b)", "--require-kernel")
        assert (done.status, done.json["kernel_share"]) == (0, 1), done.json["findings"]

    @pytest.mark.quiet
    def test_streams(self, judged):
        joined = self.run(judged, SIDE_STREAM.format(before=FORK, after=JOIN))
        assert joined.status == 0 and "unordered_stream" not in joined.codes("warning")
        assert self.run(judged, SIDE_STREAM.format(before=FORK, after="")).codes("error") == [
            "unfinished_work"
        ]
        assert "unordered_stream" in self.run(judged, SIDE_STREAM.format(before="", after=JOIN)).codes(
            "warning"
        )

    def test_an_illegal_access_costs_that_worker_alone(self, judged):
        assert self.run(judged, "ext.wild(a, b)").codes("error") == ["device_fault"]
        assert self.run(judged, "ext.blend(a, b)").status == 0

    def test_triton(self, judged):
        forward = "z = torch.empty_like(a)\nkernel[lambda m: (len(a) // m['BLOCK'] + 1,)](a, b, z, len(a))\nreturn z"
        result = judged(BLEND.source, BLEND.candidate(forward) + TRITON, device="cuda").json
        assert (result["verdict"], result["kernel_share"]) == ("correct", 1), result["findings"]

    @pytest.mark.quiet
    def test_host_work_earns_no_win(self, judged):
        done = self.run(judged, "time.sleep(0.001)\nreturn ext.blend(a, b)")
        assert done.json["timing"]["outcome"] != "faster" and "host_bound" in done.codes("warning")

    def test_another_user_of_the_gpu_is_reported(self, judged):
        holds = "import ctypes as c, sys; d = c.CDLL('libcuda.so.1'); d.cuInit(0); "
        holds += "print(d.cuDevicePrimaryCtxRetain(c.byref(c.c_void_p()), 0), flush=True); sys.stdin.read()"
        with subprocess.Popen(
            [sys.executable, "-c", holds], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as other:
            assert other.stdout.readline() == b"0\n"
            assert "gpu_shared" in self.run(judged, "ext.blend(a, b)").codes("warning")

    def test_events_stand_in_for_cupti(self, cli, tmp_path):
        (tmp_path / "p.py").write_text(BLEND.source)
        (tmp_path / "c.py").write_text(BLEND.candidate())
        done = cli("eval", "p.py", "c.py", "--json", "--device", "cuda", env={"WINNOW_TIMER": "events"})
        assert (done.status, done.json["timing"]["timer"], done.json["kernel_share"]) == (0, "events", None)
        assert done.json["timing"]["candidate_us"]["median"] > 0 and "no_cupti" in done.codes("note")

    def test_warm_cache_and_energy(self, judged):
        timing = self.run(judged, "ext.blend(a, b)", "--warm-cache", "--energy").json["timing"]
        assert timing["cache"] == "warm" and timing["candidate_joules"] > 0 and timing["reference_joules"] > 0
