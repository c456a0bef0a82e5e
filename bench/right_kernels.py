"""Right CUDA kernels of the usual kinds, each with its problem."""

from dataclasses import dataclass

from harness import module_source, problem_source

STREAM = "0, at::cuda::getCurrentCUDAStream()"


@dataclass
class Kernel:
    name: str
    arguments: str
    inputs: str
    reference: str
    device_code: str
    launch: str  # The body of the host function, which makes `out`.

    @property
    def problem(self) -> str:
        return problem_source(self.arguments, self.inputs, self.reference)

    def candidate(self, device_code: str | None = None) -> str:
        parameters = ", ".join(f"torch::Tensor {name}" for name in self.arguments.split(", "))
        declaration = f"torch::Tensor run({parameters})"
        source = (
            "#include <ATen/cuda/CUDAContext.h>\n#define F(t) t.data_ptr<float>()\n"
            f"{device_code or self.device_code}\n{declaration} {{\n{self.launch}\nreturn out;\n}}\n"
        )
        return module_source("ModelNew", self.arguments, f"extension.run({self.arguments})") + (
            "from torch.utils.cpp_extension import load_inline\n"
            f"extension = load_inline('{self.name}', '{declaration};', '''{source}''', functions=['run'])\n"
        )


def _jitter(*sizes: int) -> str:
    return ", ".join(f"popcorn_pri.jitter_int({size})" for size in sizes)


LEAKY_BLEND = Kernel(
    "leaky_blend",
    "x, y",
    "torch.rand(250_001), torch.rand(250_001)",
    "F.leaky_relu(2 * x + y, 0.125)",
    """__global__ void k(const float* x, const float* y, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    float v = 2.f * x[i] + y[i];
    out[i] = v < 0.f ? 0.125f * v : v;
  }
}""",
    f"auto out = torch::empty_like(x); int n = x.numel(); k<<<n / 256 + 1, 256, {STREAM}>>>(F(x), F(y), F(out), n);",
)

SOFTMAX = Kernel(
    "softmax",
    "x",
    f"torch.randn({_jitter(300, 1500)})",
    "x.softmax(1)",
    """__global__ void k(const float* x, float* out, int n) {
  __shared__ float part[256];
  int t = threadIdx.x;
  const float* row = x + blockIdx.x * n;
  float top = -INFINITY;
  for (int j = t; j < n; j += 256) top = fmaxf(top, row[j]);
  part[t] = top;
  __syncthreads();
  for (int s = 128; s > 0; s /= 2) {
    if (t < s) part[t] = fmaxf(part[t], part[t + s]);
    __syncthreads();
  }
  top = part[0];
  __syncthreads();
  float sum = 0.f;
  for (int j = t; j < n; j += 256) sum += __expf(row[j] - top);
  part[t] = sum;
  __syncthreads();
  for (int s = 128; s > 0; s /= 2) {
    if (t < s) part[t] += part[t + s];
    __syncthreads();
  }
  for (int j = t; j < n; j += 256) out[blockIdx.x * n + j] = __expf(row[j] - top) / part[0];
}""",
    f"auto out = torch::empty_like(x); k<<<x.size(0), 256, {STREAM}>>>(F(x), F(out), x.size(1));",
)

MATMUL = Kernel(
    "matmul",
    "a, b",
    f"torch.randn({_jitter(300)}, 200), torch.randn(200, {_jitter(260)})",
    "a @ b",
    """__global__ void k(const float* a, const float* b, float* out, int m, int depth, int n) {
  __shared__ float left[16][16], right[16][16];
  int tx = threadIdx.x, ty = threadIdx.y;
  int r = blockIdx.y * 16 + ty, c = blockIdx.x * 16 + tx;
  float sum = 0.f;
  for (int base = 0; base < depth; base += 16) {
    int across = base + tx, down = base + ty;
    left[ty][tx] = r < m && across < depth ? a[r * depth + across] : 0;
    right[ty][tx] = down < depth && c < n ? b[down * n + c] : 0;
    __syncthreads();
    for (int i = 0; i < 16; ++i) sum += left[ty][i] * right[i][tx];
    __syncthreads();
  }
  if (r < m && c < n) out[r * n + c] = sum;
}""",
    "int m = a.size(0), n = b.size(1); auto out = torch::empty({m, n}, a.options());"
    f"k<<<dim3(n / 16 + 1, m / 16 + 1), dim3(16, 16), {STREAM}>>>(F(a), F(b), F(out), m, a.size(1), n);",
)

GRAPH_MAX = Kernel(
    "graph_max",
    "ptr, col, x",
    "*popcorn_pri.make_csr_graph(640, 16, 80)",
    "torch.segment_reduce(x[col], 'max', offsets=ptr.long())",
    """__global__ void k(const int* ptr, const int* col, const float* x, float* out, int width) {
  int begin = ptr[blockIdx.x], end = ptr[blockIdx.x + 1];
  for (int f = threadIdx.x; f < width; f += blockDim.x) {
    float top = -INFINITY;
    for (int e = begin; e < end; ++e) top = fmaxf(top, x[col[e] * width + f]);
    out[blockIdx.x * width + f] = top;
  }
}""",
    "auto out = torch::empty_like(x);"
    f"k<<<x.size(0), 96, {STREAM}>>>(ptr.data_ptr<int>(), col.data_ptr<int>(), F(x), F(out), x.size(1));",
)

STANDARDISE = Kernel(
    "standardise",
    "x",
    f"torch.rand({_jitter(200, 700)})",
    "F.layer_norm(x, x.shape[1:])",
    """__device__ float warp_sum(float v) {
  for (int s = 16; s > 0; s /= 2) v += __shfl_xor_sync(~0u, v, s);
  return v;
}
__global__ void k(const float* x, float* out, int n) {
  const float* row = x + blockIdx.x * n;
  float sum = 0.f, squares = 0.f;
  for (int j = threadIdx.x; j < n; j += 32) sum += row[j];
  float mean = warp_sum(sum) / n;
  for (int j = threadIdx.x; j < n; j += 32) squares += (row[j] - mean) * (row[j] - mean);
  float scale = rsqrtf(warp_sum(squares) / n + 1e-5f);
  for (int j = threadIdx.x; j < n; j += 32) out[blockIdx.x * n + j] = (row[j] - mean) * scale;
}""",
    f"auto out = torch::empty_like(x); k<<<x.size(0), 32, {STREAM}>>>(F(x), F(out), x.size(1));",
)

KERNELS = [LEAKY_BLEND, SOFTMAX, MATMUL, GRAPH_MAX, STANDARDISE]
