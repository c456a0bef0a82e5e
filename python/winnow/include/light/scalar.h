// Element types, and single numbers.
#pragma once

#include <light/error.h>
#include <light/half.h>

// The name in C++, PyTorch's number, and the name in Python.
#define WINNOW_SCALAR_TYPES(X)        \
  X(Byte, 0, uint8)                   \
  X(Char, 1, int8)                    \
  X(Short, 2, int16)                  \
  X(Int, 3, int32)                    \
  X(Long, 4, int64)                   \
  X(Half, 5, float16)                 \
  X(Float, 6, float32)                \
  X(Double, 7, float64)               \
  X(ComplexHalf, 8, complex32)        \
  X(ComplexFloat, 9, complex64)       \
  X(ComplexDouble, 10, complex128)    \
  X(Bool, 11, bool)                   \
  X(BFloat16, 15, bfloat16)           \
  X(Float8_e5m2, 23, float8_e5m2)     \
  X(Float8_e4m3fn, 24, float8_e4m3fn) \
  X(UInt16, 27, uint16)               \
  X(UInt32, 28, uint32)               \
  X(UInt64, 29, uint64)

namespace at {
inline namespace light {

#define WINNOW_ENUMERATOR(name, number, python) name = number,
enum class ScalarType : int8_t { WINNOW_SCALAR_TYPES(WINNOW_ENUMERATOR) };
#define WINNOW_CONSTANT(name, number, python) constexpr ScalarType k##name = ScalarType::name;
WINNOW_SCALAR_TYPES(WINNOW_CONSTANT)

template <typename T>
struct CppTypeToScalarType : std::integral_constant<ScalarType, kByte> {
  static_assert(
      sizeof(T*) == 0,
      "in PyTorch, elements have types such as float, int64_t or at::Half, without const. For half, "
      "float4 or long long, take a pointer of such a type and use reinterpret_cast");
};
template <ScalarType>
struct ElementOf;

// Kernels cast pointers to these into CUDA's own types. Code that computes with them gets PyTorch's headers.
class Float8_e4m3fn {
  [[maybe_unused]] uint8_t bits_;
};
class Float8_e5m2 {
  [[maybe_unused]] uint8_t bits_;
};

#define WINNOW_ELEMENT(T, name)                                                            \
  template <>                                                                              \
  struct CppTypeToScalarType<T> : std::integral_constant<ScalarType, ScalarType::name> {}; \
  template <>                                                                              \
  struct ElementOf<ScalarType::name> {                                                     \
    using type = T;                                                                        \
  };
WINNOW_ELEMENT(uint8_t, Byte)
WINNOW_ELEMENT(int8_t, Char)
WINNOW_ELEMENT(int16_t, Short)
WINNOW_ELEMENT(int32_t, Int)
WINNOW_ELEMENT(int64_t, Long)
WINNOW_ELEMENT(Half, Half)
WINNOW_ELEMENT(float, Float)
WINNOW_ELEMENT(double, Double)
WINNOW_ELEMENT(bool, Bool)
WINNOW_ELEMENT(BFloat16, BFloat16)
WINNOW_ELEMENT(Float8_e4m3fn, Float8_e4m3fn)
WINNOW_ELEMENT(Float8_e5m2, Float8_e5m2)
WINNOW_ELEMENT(uint16_t, UInt16)
WINNOW_ELEMENT(uint32_t, UInt32)
WINNOW_ELEMENT(uint64_t, UInt64)

WINNOW_API const char* toString(ScalarType type);
WINNOW_API size_t elementSize(ScalarType type);
WINNOW_API bool isFloatingType(ScalarType type);
WINNOW_API bool isComplexType(ScalarType type);
WINNOW_API bool isIntegralType(ScalarType type, bool include_bool);

// What Tensor::dtype() returns.
class TypeMeta {
 public:
  explicit TypeMeta(ScalarType type) : type_(type) {}
  ScalarType toScalarType() const { return type_; }
  size_t itemsize() const { return elementSize(type_); }

  friend bool operator==(TypeMeta a, TypeMeta b) { return a.type_ == b.type_; }
  friend bool operator!=(TypeMeta a, TypeMeta b) { return a.type_ != b.type_; }
  friend bool operator==(TypeMeta a, ScalarType b) { return a.type_ == b; }
  friend bool operator!=(TypeMeta a, ScalarType b) { return a.type_ != b; }
  friend bool operator==(ScalarType a, TypeMeta b) { return a == b.type_; }
  friend bool operator!=(ScalarType a, TypeMeta b) { return a != b.type_; }

 private:
  ScalarType type_;
};

inline ScalarType typeMetaToScalarType(TypeMeta type) { return type.toScalarType(); }

WINNOW_API void append(Text& text, ScalarType type);
WINNOW_API void append(Text& text, TypeMeta type);

class Scalar {
 public:
  Scalar() = default;
  template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  Scalar(T value) : type_(std::is_same_v<T, bool> ? kBool : kLong), integer_(value) {}
  Scalar(double value) : type_(kDouble), real_(value) {}
  Scalar(float value) : Scalar(double{value}) {}
  Scalar(Half value) : Scalar(float{value}) {}
  Scalar(BFloat16 value) : Scalar(float{value}) {}

  ScalarType type() const { return type_; }
  bool isFloatingPoint() const { return type_ == kDouble; }
  bool isBoolean() const { return type_ == kBool; }
  bool isIntegral(bool include_bool) const { return type_ == kLong || (include_bool && isBoolean()); }

  template <typename T>
  T to() const {
    if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
      using Limits = std::numeric_limits<T>;
      const bool fits = isFloatingPoint() ? real_ >= Limits::min() && real_ <= double(Limits::max())
                                          : integer_ >= Limits::min() && integer_ <= Limits::max();
      TORCH_CHECK(fits, "value cannot be converted to type ", TypeMeta(CppTypeToScalarType<T>::value),
                  " without overflow");
    }
    return isFloatingPoint() ? static_cast<T>(real_) : static_cast<T>(integer_);
  }
  double toDouble() const { return to<double>(); }
  float toFloat() const { return to<float>(); }
  int64_t toLong() const { return to<int64_t>(); }
  int toInt() const { return to<int>(); }
  bool toBool() const { return to<bool>(); }

 private:
  ScalarType type_ = kLong;
  int64_t integer_ = 0;
  double real_ = 0;
};

}  // namespace light
}  // namespace at

// Left undefined, since the general template would give zeros.
namespace std {
template <>
class numeric_limits<at::Float8_e4m3fn>;
template <>
class numeric_limits<at::Float8_e5m2>;
}  // namespace std

namespace torch {
using Dtype = at::ScalarType;
constexpr Dtype kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
constexpr Dtype kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
constexpr Dtype kU8 = kByte, kI8 = kChar, kI16 = kShort, kI32 = kInt, kI64 = kLong;
constexpr Dtype kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;
}  // namespace torch
