import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>

// Arithmetic alone, so that the loop below is vectorised: 2^n from its bits, times a series for the rest.
static inline float quick_exp(float x) {
  x = x < -80.f ? -80.f : x > 80.f ? 80.f : x;
  const float n = (x * 1.44269504f + 12582912.f) - 12582912.f;
  const float r = x - n * 0.693147181f;
  const float series = 1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r / 720.f)))));
  const int32_t bits = (static_cast<int32_t>(n) + 127) << 23;
  float power;
  memcpy(&power, &bits, sizeof power);
  return series * power;
}

// The bias and the activation in one pass, in place. 0.5 (1 + tanh u) is 1 / (1 + exp(-2u)).
void bias_gelu_(torch::Tensor hidden, torch::Tensor bias) {
  const int64_t width = bias.numel();
  float* values = hidden.data_ptr<float>();
  const float* __restrict__ shift = bias.data_ptr<float>();
  at::parallel_for(0, hidden.numel() / width, 8, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      float* __restrict__ line = values + row * width;
      for (int64_t i = 0; i < width; ++i) {
        const float x = line[i] + shift[i];
        line[i] = x / (1 + quick_exp(-1.59576912f * (x + 0.044715f * x * x * x)));
      }
    }
  });
}
"""

extension = load_inline(
    name="bias_gelu",
    cpp_sources=SOURCE,
    functions=["bias_gelu_"],
    extra_cflags=["-O3", "-march=native", "-fopenmp", "-fno-trapping-math"],
)


class ModelNew(Model):  # noqa: F821 (the problem defines it)
    def forward(self, hidden_states):
        hidden = hidden_states.flatten(0, -2) @ self.c_fc.weight
        extension.bias_gelu_(hidden, self.c_fc.bias)
        return torch.addmm(self.c_proj.bias, hidden, self.c_proj.weight).view_as(hidden_states)
