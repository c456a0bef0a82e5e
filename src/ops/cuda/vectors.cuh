// Adjacent elements that move in one instruction, and their maximum.
#pragma once

#include <type_traits>

#include "ops/elements.hpp"

namespace winnow::ops::gpu {

template <typename T, int N>
struct alignas(sizeof(T) * N) Vector {
  T at[N];
};

template <typename T, int N>
__device__ Vector<T, N> filled(T value) {
  Vector<T, N> vector;
#pragma unroll
  for (T& element : vector.at) element = value;
  return vector;
}

template <int kBytes>
using Word =
    std::conditional_t<kBytes == 16, uint4,
                       std::conditional_t<kBytes == 8, uint2,
                                          std::conditional_t<kBytes == 4, unsigned,
                                                             std::conditional_t<kBytes == 2, ushort, char>>>>;

template <typename V>
__device__ V load_read_only(const void* address) {
  return same_bits<V>(__ldg(static_cast<const Word<sizeof(V)>*>(address)));
}

// For what will not be read again soon, and should not push anything out of L2.
template <typename V>
__device__ void store_streaming(void* address, const V& value) {
  __stcs(static_cast<Word<sizeof(V)>*>(address), same_bits<Word<sizeof(V)>>(value));
}

__device__ inline void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

struct Half {
  std::uint16_t bits;
};
struct BFloat {
  std::uint16_t bits;
};

__device__ inline float widen(float value) { return value; }
__device__ inline double widen(double value) { return value; }
__device__ inline float widen(BFloat value) { return same_bits<float>(unsigned{value.bits} << 16); }
__device__ inline float widen(Half value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

template <typename T>
__device__ T minus_infinity() {
  if constexpr (sizeof(T) == 2) {
    return {std::is_same_v<T, Half> ? std::uint16_t{0xfc00} : std::uint16_t{0xff80}};
  } else {
    return -INFINITY;
  }
}

// Whether `a` is strictly larger, where all NaNs tie above infinity.
template <typename T>
__device__ bool beats(T a, T b) {
  return !(widen(a) <= widen(b)) && widen(b) == widen(b);
}

template <typename T, int N>
__device__ Vector<T, N> larger(Vector<T, N> a, Vector<T, N> b) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(T) <= 4 && sizeof(a) >= 4) {
    using Words = Vector<unsigned, sizeof(a) / 4>;
    Words x = same_bits<Words>(a);
    const Words y = same_bits<Words>(b);
#pragma unroll
    for (unsigned i = 0; i < sizeof(a) / 4; ++i) {
      if constexpr (std::is_same_v<T, float>) {
        asm("max.NaN.f32 %0, %0, %1;" : "+r"(x.at[i]) : "r"(y.at[i]));
      } else if constexpr (std::is_same_v<T, Half>) {
        asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(x.at[i]) : "r"(y.at[i]));
      } else {
        asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(x.at[i]) : "r"(y.at[i]));
      }
    }
    return same_bits<Vector<T, N>>(x);
  } else
#endif
  {
#pragma unroll
    for (int i = 0; i < N; ++i) a.at[i] = beats(b.at[i], a.at[i]) ? b.at[i] : a.at[i];
    return a;
  }
}

// The value of the thread `distance` further on in the warp. The whole warp must call it.
template <typename V>
__device__ V shuffled_down(const V& value, int distance) {
  unsigned words[(sizeof(V) + 3) / 4] = {};
  memcpy(words, &value, sizeof(V));
#pragma unroll
  for (unsigned& word : words) word = __shfl_down_sync(~0U, word, distance);
  V result;
  memcpy(&result, words, sizeof(V));
  return result;
}

}  // namespace winnow::ops::gpu
