import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <ATen/cuda/CUDAContext.h>
#include <cuda_fp16.h>

struct alignas(16) Eight {
  __half2 pairs[4];
};

// 0.5 (1 + tanh u) is 1 / (1 + exp(-2u)).
__device__ float gelu(float x) { return __fdividef(x, 1 + __expf(-1.59576912f * (x + 0.044715f * x * x * x))); }

// The bias and the activation in one pass, in place, 16 bytes to a thread.
__global__ void bias_gelu_kernel(Eight* hidden, const Eight* __restrict__ bias, int width) {
  const int column = blockIdx.y * blockDim.x + threadIdx.x;
  if (column >= width) return;
  Eight* place = hidden + static_cast<int64_t>(blockIdx.x) * width + column;
  Eight values = *place;
  const Eight shift = bias[column];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float2 x = __half22float2(values.pairs[i]), b = __half22float2(shift.pairs[i]);
    values.pairs[i] = __floats2half2_rn(gelu(x.x + b.x), gelu(x.y + b.y));
  }
  *place = values;
}

void bias_gelu_(torch::Tensor hidden, torch::Tensor bias) {
  TORCH_CHECK(bias.numel() % 8 == 0, "the width must be a multiple of 8");
  constexpr int kThreads = 128;
  const int width = bias.numel() / 8;
  const dim3 blocks(hidden.size(0), (width + kThreads - 1) / kThreads);
  bias_gelu_kernel<<<blocks, kThreads, 0, at::cuda::getCurrentCUDAStream()>>>(
      reinterpret_cast<Eight*>(hidden.data_ptr<at::Half>()),
      reinterpret_cast<const Eight*>(bias.data_ptr<at::Half>()), width);
}
"""

extension = load_inline(
    name="bias_gelu",
    cpp_sources="void bias_gelu_(torch::Tensor hidden, torch::Tensor bias);",
    cuda_sources=SOURCE,
    functions=["bias_gelu_"],
)


class ModelNew(Model):  # noqa: F821 (the problem defines it)
    def forward(self, hidden_states):
        hidden = hidden_states.flatten(0, -2) @ self.c_fc.weight
        extension.bias_gelu_(hidden, self.c_fc.bias)
        return torch.addmm(self.c_proj.bias, hidden, self.c_proj.weight).view_as(hidden_states)
