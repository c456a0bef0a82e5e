#pragma once

#include <light/accessor.h>
#include <light/options.h>

namespace at {
namespace indexing {
class TensorIndex;
}

inline namespace light {

class Tensor;
using TensorList = ArrayRef<Tensor>;
using ITensorListRef = TensorList;

// Operators take an optional generator. Here it is always absent.
struct Generator {
  Generator(int, int) = delete;
};

// There are no named dimensions either. Their overloads stay because they make x.sum({0, 1}) ambiguous, and
// what PyTorch refuses must not build here.
struct Dimname {
  Dimname(int, int) = delete;
};
using DimnameList = ArrayRef<Dimname>;

// What Tensor::type() returns.
class DeprecatedTypeProperties {
 public:
  DeprecatedTypeProperties(DeviceType device, ScalarType type) : device_(device), type_(type) {}
  bool is_cuda() const { return device_ == kCUDA; }
  ScalarType scalarType() const { return type_; }
  bool operator==(const DeprecatedTypeProperties& other) const {
    return device_ == other.device_ && type_ == other.type_;
  }

 private:
  DeviceType device_;
  ScalarType type_;
};

// A shared reference to a Python tensor. Any thread may use it.
class WINNOW_API Tensor {
 public:
  struct Shared;

  Tensor() = default;
  explicit Tensor(Shared* adopted) : shared_(adopted) {}
  Tensor(const Tensor& other);
  Tensor(Tensor&& other) noexcept : shared_(other.shared_) { other.shared_ = nullptr; }
  ~Tensor();
  Tensor& operator=(Tensor other) & noexcept {
    std::swap(shared_, other.shared_);
    return *this;
  }
  // x[i] = y writes to the elements.
  Tensor& operator=(const Tensor& values) &&;
  Tensor& operator=(const Scalar& value) &&;

  Shared* shared() const { return shared_; }
  bool defined() const { return shared_ != nullptr; }
  bool is_same(const Tensor& other) const;

  IntArrayRef sizes() const;
  IntArrayRef strides() const;
  int64_t size(int64_t dimension) const;
  int64_t stride(int64_t dimension) const;
  int64_t dim() const;
  int64_t ndimension() const { return dim(); }
  int64_t numel() const;
  int64_t storage_offset() const;
  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;

  ScalarType scalar_type() const;
  TypeMeta dtype() const { return TypeMeta(scalar_type()); }
  DeprecatedTypeProperties type() const { return {device().type(), scalar_type()}; }
  bool is_floating_point() const { return isFloatingType(scalar_type()); }
  bool is_complex() const { return isComplexType(scalar_type()); }
  size_t itemsize() const { return elementSize(scalar_type()); }
  int64_t element_size() const { return static_cast<int64_t>(itemsize()); }
  size_t nbytes() const { return numel() * itemsize(); }

  Device device() const;
  DeviceIndex get_device() const { return device().index(); }
  bool is_cuda() const { return defined() && device().is_cuda(); }
  bool is_cpu() const { return defined() && device().is_cpu(); }
  Layout layout() const { return kStrided; }
  TensorOptions options() const;
  bool requires_grad() const;

  void* data_ptr() const;
  void* mutable_data_ptr() const { return data_ptr(); }
  const void* const_data_ptr() const { return data_ptr(); }
  template <typename T>
  T* data_ptr() const {
    return static_cast<T*>(checked_data(CppTypeToScalarType<T>::value));
  }
  template <typename T>
  T* mutable_data_ptr() const {
    return data_ptr<T>();
  }
  template <typename T>
  const T* const_data_ptr() const {
    return data_ptr<std::remove_const_t<T>>();
  }
  template <typename T>
  T* data() const {
    return data_ptr<T>();
  }

  template <typename T, size_t N>
  TensorAccessor<T, N> accessor() const& {
    return {data_of_rank<T>(N), sizes().data(), strides().data()};
  }
  template <typename T, size_t N>
  TensorAccessor<T, N> accessor() && = delete;
  template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits,
            typename Index = int64_t>
  GenericPackedTensorAccessor<T, N, Traits, Index> packed_accessor() const& {
    return {data_of_rank<T>(N), sizes().data(), strides().data()};
  }
  template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits>
  PackedTensorAccessor32<T, N, Traits> packed_accessor32() const& {
    TORCH_CHECK(numel() <= INT32_MAX, "numel needs to be smaller than int32_t max; use packed_accessor64");
    return packed_accessor<T, N, Traits, int32_t>();
  }
  template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits>
  PackedTensorAccessor64<T, N, Traits> packed_accessor64() const& {
    return packed_accessor<T, N, Traits, int64_t>();
  }

  Scalar item() const;
  template <typename T>
  T item() const {
    return item().to<T>();
  }

  // These often have nothing to do, and find that out without a call into Python.
  Tensor contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  Tensor to(TensorOptions options = {}, bool non_blocking = false, bool copy = false) const;
  Tensor to(TensorOptions options, bool non_blocking, bool copy, MemoryFormat format) const {
    return to(options.memory_format(format), non_blocking, copy);
  }
  Tensor to(Device device, ScalarType type, bool non_blocking = false, bool copy = false) const;
  Tensor to(Device device, TypeMeta type, bool non_blocking = false, bool copy = false) const;
  Tensor to(const Tensor& like, bool non_blocking = false, bool copy = false) const;
  Tensor toType(ScalarType type) const { return to(type); }
  Tensor cpu() const { return to(kCPU); }
  Tensor cuda() const { return to(kCUDA); }

  Tensor operator[](int64_t index) const;
  Tensor operator[](const Tensor& index) const;
  Tensor index(std::initializer_list<indexing::TensorIndex> indices) const;
  Tensor& index_put_(std::initializer_list<indexing::TensorIndex> indices, const Tensor& values);
  Tensor& index_put_(std::initializer_list<indexing::TensorIndex> indices, const Scalar& value);

  Tensor operator-() const;
  Tensor operator~() const;
#define WINNOW_DECLARE_UPDATE(op)           \
  Tensor& operator op(const Tensor& other); \
  Tensor& operator op(const Scalar& other);
  WINNOW_DECLARE_UPDATE(+=)
  WINNOW_DECLARE_UPDATE(-=)
  WINNOW_DECLARE_UPDATE(*=)
  WINNOW_DECLARE_UPDATE(/=)
  Tensor& operator&=(const Tensor& other);
  Tensor& operator|=(const Tensor& other);

#ifndef WINNOW_LIGHT_RUNTIME
#include <generated/methods.h>
#endif

 private:
  void* checked_data(ScalarType expected) const;

  template <typename T>
  T* data_of_rank(int64_t rank) const {
    TORCH_CHECK(dim() == rank, "TensorAccessor expected ", rank, " dims but tensor has ", dim());
    return data_ptr<std::remove_const_t<T>>();
  }

  Shared* shared_ = nullptr;
};

#define WINNOW_BINARY_OPERATORS(X) X(+) X(-) X(*) X(/) X(%) X(&) X(|) X(^) X(<) X(<=) X(>) X(>=) X(==) X(!=)
#define WINNOW_DECLARE_BINARY(op)                                         \
  WINNOW_API Tensor operator op(const Tensor& left, const Tensor& right); \
  WINNOW_API Tensor operator op(const Tensor& left, const Scalar& right); \
  WINNOW_API Tensor operator op(const Scalar& left, const Tensor& right);
WINNOW_BINARY_OPERATORS(WINNOW_DECLARE_BINARY)

// Nearly every call allocates, so these take a shorter way than other operators.
WINNOW_API Tensor empty(IntArrayRef size, TensorOptions options = {});
WINNOW_API Tensor zeros(IntArrayRef size, TensorOptions options = {});
WINNOW_API Tensor ones(IntArrayRef size, TensorOptions options = {});
WINNOW_API Tensor full(IntArrayRef size, const Scalar& value, TensorOptions options = {});
WINNOW_API Tensor empty_like(const Tensor& like, TensorOptions options = {});
WINNOW_API Tensor zeros_like(const Tensor& like, TensorOptions options = {});
WINNOW_API Tensor ones_like(const Tensor& like, TensorOptions options = {});
WINNOW_API Tensor full_like(const Tensor& like, const Scalar& value, TensorOptions options = {});

inline Tensor empty(IntArrayRef size, TensorOptions options, MemoryFormat format) {
  return empty(size, options.memory_format(format));
}
inline Tensor empty_like(const Tensor& like, TensorOptions options, MemoryFormat format) {
  return empty_like(like, options.memory_format(format));
}
inline Tensor zeros_like(const Tensor& like, TensorOptions options, MemoryFormat format) {
  return zeros_like(like, options.memory_format(format));
}

// The tensor does not own the memory.
WINNOW_API Tensor from_blob(void* data, IntArrayRef size, IntArrayRef strides, TensorOptions options = {});
WINNOW_API Tensor from_blob(void* data, IntArrayRef size, TensorOptions options = {});

class WINNOW_API NoGradGuard {
 public:
  NoGradGuard();
  NoGradGuard(const NoGradGuard&) = delete;
  ~NoGradGuard();

 private:
  bool was_enabled_;
};

}  // namespace light
}  // namespace at
