// at::Half and at::BFloat16. They need CUDA's slow headers only to convert to and from CUDA's own types.
#pragma once

#include <light/config.h>

namespace at {
inline namespace light {

C10_HOST_DEVICE inline uint32_t bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

C10_HOST_DEVICE inline float float_of(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

C10_HOST_DEVICE inline uint16_t round_to_half(float value) {
#ifdef __CUDA_ARCH__
  uint16_t half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  return half;
#else
  const uint32_t sign = bits_of(value) >> 16 & 0x8000, magnitude = bits_of(value) & 0x7fffffff;
  if (magnitude >= 0x47800000) return sign | (magnitude > 0x7f800000 ? 0x7e00 : 0x7c00);
  // A float near 0.5 has the spacing of a subnormal half, so the addition does the rounding.
  if (magnitude < 0x38800000) return sign | (bits_of(float_of(magnitude) + 0.5f) - bits_of(0.5f));
  return sign | (magnitude - (112u << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
#endif
}

C10_HOST_DEVICE inline float widen_half(uint16_t half) {
#ifdef __CUDA_ARCH__
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
#else
  const uint32_t sign = (half & 0x8000u) << 16, magnitude = half & 0x7fffu;
  if (magnitude < 0x400) return float_of(sign | bits_of(static_cast<float>(magnitude) * 0x1p-24f));
  return float_of(sign | ((magnitude << 13) + ((magnitude >= 0x7c00 ? 224u : 112u) << 23)));
#endif
}

C10_HOST_DEVICE inline uint16_t round_to_bfloat16(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  uint16_t rounded;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded) : "f"(value));
  return rounded;
#else
  const uint32_t bits = bits_of(value);
  return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

struct FromBits {};

struct alignas(2) Half {
  uint16_t x;

  Half() = default;
  C10_HOST_DEVICE constexpr Half(uint16_t bits, FromBits) : x(bits) {}
  C10_HOST_DEVICE Half(float value) : x(round_to_half(value)) {}
  C10_HOST_DEVICE operator float() const { return widen_half(x); }
  C10_HOST_DEVICE static constexpr FromBits from_bits() { return {}; }
#ifdef WINNOW_HAS_cuda_fp16
  C10_HOST_DEVICE Half(const __half& value) : x(static_cast<__half_raw>(value).x) {}
  C10_HOST_DEVICE operator __half() const { return __half_raw{x}; }
#endif
};

struct alignas(2) BFloat16 {
  uint16_t x;

  BFloat16() = default;
  C10_HOST_DEVICE constexpr BFloat16(uint16_t bits, FromBits) : x(bits) {}
  C10_HOST_DEVICE BFloat16(float value) : x(round_to_bfloat16(value)) {}
  C10_HOST_DEVICE operator float() const { return float_of(static_cast<uint32_t>(x) << 16); }
  C10_HOST_DEVICE static constexpr FromBits from_bits() { return {}; }
#ifdef WINNOW_HAS_cuda_bf16
  C10_HOST_DEVICE BFloat16(const __nv_bfloat16& value) : x(static_cast<__nv_bfloat16_raw>(value).x) {}
  C10_HOST_DEVICE explicit operator __nv_bfloat16() const { return __nv_bfloat16_raw{x}; }
#endif
};

#ifdef WINNOW_HAS_half_arithmetic
// As in PyTorch: a float or a double on one side decides the result's type, and an integer is rounded first.
#define WINNOW_MIXED_OPERATOR(T, op, Other, Result)                                          \
  C10_HOST_DEVICE inline Result operator op(T a, Other b) { return Result(a) op Result(b); } \
  C10_HOST_DEVICE inline Result operator op(Other a, T b) { return Result(a) op Result(b); }
#define WINNOW_OPERATOR(T, op)                                                                     \
  C10_HOST_DEVICE inline T operator op(const T& a, const T& b) { return float(a) op float(b); }    \
  C10_HOST_DEVICE inline T& operator op##=(T& a, const T& b) { return a = a op b; }                \
  C10_HOST_DEVICE inline float& operator op##=(float& a, const T& b) { return a op## = float(b); } \
  WINNOW_MIXED_OPERATOR(T, op, float, float)                                                       \
  WINNOW_MIXED_OPERATOR(T, op, double, double)                                                     \
  WINNOW_MIXED_OPERATOR(T, op, int, T)                                                             \
  WINNOW_MIXED_OPERATOR(T, op, int64_t, T)
#define WINNOW_ARITHMETIC(T)                                           \
  C10_HOST_DEVICE inline T operator-(const T& a) { return -float(a); } \
  WINNOW_OPERATOR(T, +) WINNOW_OPERATOR(T, -) WINNOW_OPERATOR(T, *) WINNOW_OPERATOR(T, /)

WINNOW_ARITHMETIC(Half)
WINNOW_ARITHMETIC(BFloat16)

#ifdef __CUDACC__
#ifdef __CUDA_ARCH__  // PyTorch hides this one from nvcc's host pass, and what fails there must fail here.
__device__ inline Half __ldg(const Half* address) { return {::__ldg(&address->x), FromBits()}; }
#endif
__device__ inline BFloat16 __ldg(const BFloat16* address) { return {::__ldg(&address->x), FromBits()}; }
#endif
#endif

// The arguments are bit patterns.
template <typename T, int kDigits, uint16_t kInfinity, uint16_t kEpsilon>
struct NarrowLimits {
  static constexpr bool is_specialized = true, is_signed = true, is_integer = false, is_exact = false;
  static constexpr bool has_infinity = true, has_quiet_NaN = true;
  static constexpr int digits = kDigits;
  static constexpr T min() { return {1 << (kDigits - 1), FromBits()}; }
  static constexpr T max() { return {kInfinity - 1, FromBits()}; }
  static constexpr T lowest() { return {0x8000 | (kInfinity - 1), FromBits()}; }
  static constexpr T epsilon() { return {kEpsilon, FromBits()}; }
  static constexpr T infinity() { return {kInfinity, FromBits()}; }
  static constexpr T quiet_NaN() { return {kInfinity | 1 << (kDigits - 2), FromBits()}; }
  static constexpr T denorm_min() { return {1, FromBits()}; }
};

}  // namespace light
}  // namespace at

namespace std {
template <>
class numeric_limits<at::Half> : public at::NarrowLimits<at::Half, 11, 0x7c00, 0x1400> {};
template <>
class numeric_limits<at::BFloat16> : public at::NarrowLimits<at::BFloat16, 8, 0x7f80, 0x3c00> {};
}  // namespace std
