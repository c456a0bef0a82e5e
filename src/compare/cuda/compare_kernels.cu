#include "compare/rule.hpp"

using namespace winnow::compare;

namespace {

__device__ std::uint64_t first_index() { return blockIdx.x * std::uint64_t{blockDim.x} + threadIdx.x; }
__device__ std::uint64_t index_step() { return gridDim.x * std::uint64_t{blockDim.x}; }

template <typename Result>
__device__ Result merge_warp(Result result) {
  constexpr int kWords = sizeof(Result) / sizeof(std::uint64_t);
  for (int distance = 16; distance > 0; distance /= 2) {
    std::uint64_t words[kWords];
    memcpy(words, &result, sizeof result);
    for (std::uint64_t& word : words) word = __shfl_xor_sync(~0U, word, distance);
    Result other;
    memcpy(&other, words, sizeof other);
    result.merge(other);
  }
  return result;
}

// Each block leaves one result, and the host merges those.
template <typename Result>
__device__ void store_block_result(Result result, Result* results) {
  __shared__ std::uint64_t storage[32 * sizeof(Result) / sizeof(std::uint64_t)];
  auto* of_warps = reinterpret_cast<Result*>(storage);
  result = merge_warp(result);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = result;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  result = merge_warp(threadIdx.x < blockDim.x / 32 ? of_warps[threadIdx.x] : Result{});
  if (threadIdx.x == 0) results[blockIdx.x] = result;
}

__device__ void add_each(const Comparison& comparison, Tally& tally, std::uint64_t first) {
  for (std::uint64_t i = first; i < comparison.expected.count; i += index_step()) comparison.add(tally, i);
}

// Loads a batch before it looks at any of it: with one element in flight, a thread would wait on memory's
// latency.
template <Type kGot, Type kExact>
__device__ void add_floats(const Comparison& comparison, Tally& tally) {
  constexpr int kBatch = 8;
  const Array got{comparison.got.data, kGot};
  const Array expected{comparison.expected.exact.data, kExact};
  const std::uint64_t step = index_step();
  std::uint64_t i = first_index();
  for (; i + (kBatch - 1) * step < comparison.expected.count; i += kBatch * step) {
    double values[kBatch];
    double exact[kBatch];
    unsigned unclear = 0;
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      values[k] = got.real(i + k * step);
      exact[k] = expected.real(i + k * step);
    }
#pragma unroll
    for (int k = 0; k < kBatch; ++k)
      unclear |= comparison.add_if_within(tally, values[k], exact[k]) ? 0 : 1U << k;
    for (; unclear != 0; unclear &= unclear - 1) comparison.add(tally, i + (__ffs(unclear) - 1) * step);
  }
  add_each(comparison, tally, i);
}

// A draw without a float64 run has the reference's own result in its place.
template <Type kGot>
__device__ void add_floats(const Comparison& comparison, Tally& tally) {
  if (comparison.expected.exact.type == Type::F64) return add_floats<kGot, Type::F64>(comparison, tally);
  if (comparison.expected.exact.type == kGot) return add_floats<kGot, kGot>(comparison, tally);
  add_each(comparison, tally, first_index());
}

}  // namespace

extern "C" __global__ void winnow_compare(const __grid_constant__ Comparison comparison, Tally* results) {
  Tally tally;
  if (comparison.got.type == Type::F32) {
    add_floats<Type::F32>(comparison, tally);
  } else if (comparison.got.type == Type::F16) {
    add_floats<Type::F16>(comparison, tally);
  } else if (comparison.got.type == Type::BF16) {
    add_floats<Type::BF16>(comparison, tally);
  } else {
    add_each(comparison, tally, first_index());
  }
  store_block_result(tally, results);
}

extern "C" __global__ void winnow_survey(const __grid_constant__ Survey survey, Moments* results) {
  Moments moments;
  for (std::uint64_t i = first_index(); i < survey.expected.count; i += index_step()) survey.add(moments, i);
  store_block_result(moments, results);
}

extern "C" __global__ void winnow_widen(const __grid_constant__ Widening widening) {
  for (std::uint64_t i = first_index(); i < widening.expected.count; i += index_step()) widening.apply(i);
}

extern "C" __global__ void winnow_sample(Array array, std::uint64_t count, std::uint64_t samples,
                                         double* values) {
  for (std::uint64_t i = first_index(); i < samples; i += index_step()) {
    values[i] = array.real(sample_index(i, samples, count));
  }
}
