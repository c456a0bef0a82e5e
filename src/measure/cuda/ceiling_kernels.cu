#include <cstdint>

extern "C" __global__ void ceiling_empty() {}

extern "C" __global__ void ceiling_copy(uint4* to, const uint4* from, std::uint64_t count) {
  const std::uint64_t i = blockIdx.x * std::uint64_t{blockDim.x} + threadIdx.x;
  if (i < count) to[i] = from[i];
}

// Each thread reads `steps` words, wrapping round at `mask`, past L1. The memory holds no word of all ones,
// so nothing is ever written.
extern "C" __global__ void ceiling_read(uint4* data, unsigned mask, unsigned steps) {
  unsigned seen = 0;
  const unsigned first = blockIdx.x * blockDim.x * steps + threadIdx.x;
#pragma unroll 8
  for (unsigned step = 0; step < steps; ++step) {
    const uint4 word = __ldcg(data + ((first + step * blockDim.x) & mask));
    seen |= word.x | word.y | word.z | word.w;
  }
  if (seen == ~0U) data->x = seen;
}

// 256 multiply-adds a step, in eight independent chains.
extern "C" __global__ void ceiling_multiply_add(float* sink, float factor, unsigned steps) {
  float chains[8];
  for (int i = 0; i < 8; ++i) chains[i] = static_cast<float>(threadIdx.x + i);
  for (unsigned step = 0; step < steps; ++step) {
#pragma unroll
    for (int i = 0; i < 256; ++i) chains[i % 8] = fmaf(chains[i % 8], factor, 1.0F);
  }
  float sum = 0;
  for (const float chain : chains) sum += chain;
  if (sum < 0) *sink = sum;
}
