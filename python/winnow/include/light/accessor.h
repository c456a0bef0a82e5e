#pragma once

#include <light/array_ref.h>

namespace at {
inline namespace light {

template <typename T>
struct DefaultPtrTraits {
  using PtrType = T*;
};

#ifdef __CUDACC__
template <typename T>
struct RestrictPtrTraits {
  using PtrType = T* __restrict__;
};
#endif

// Points to sizes and strides that live elsewhere.
template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits, typename Index = int64_t>
class TensorAccessor {
 public:
  using PtrType = typename Traits<T>::PtrType;

  C10_HOST_DEVICE TensorAccessor(PtrType data, const Index* sizes, const Index* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  C10_HOST_DEVICE T* data() const { return data_; }
  C10_HOST_DEVICE Index size(Index dimension) const { return sizes_[dimension]; }
  C10_HOST_DEVICE Index stride(Index dimension) const { return strides_[dimension]; }
  IntArrayRef sizes() const { return {sizes_, N}; }
  IntArrayRef strides() const { return {strides_, N}; }

  using Element = std::conditional_t<N == 1, T&, TensorAccessor<T, N - 1, Traits, Index>>;
  C10_HOST_DEVICE Element operator[](Index index) const {
    if constexpr (N == 1) {
      return data_[strides_[0] * index];
    } else {
      return {data_ + strides_[0] * index, sizes_ + 1, strides_ + 1};
    }
  }

 private:
  PtrType data_;
  const Index* sizes_;
  const Index* strides_;
};

// Holds its sizes and strides, so that it can be a kernel's argument.
template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits, typename Index = int64_t>
class GenericPackedTensorAccessor {
 public:
  using PtrType = typename Traits<T>::PtrType;

  GenericPackedTensorAccessor(PtrType data, const int64_t* sizes, const int64_t* strides) : data_(data) {
    for (size_t i = 0; i < N; ++i) {
      sizes_[i] = static_cast<Index>(sizes[i]);
      strides_[i] = static_cast<Index>(strides[i]);
    }
  }

  C10_HOST_DEVICE T* data() const { return data_; }
  C10_HOST_DEVICE Index size(Index dimension) const { return sizes_[dimension]; }
  C10_HOST_DEVICE Index stride(Index dimension) const { return strides_[dimension]; }

  using View = TensorAccessor<T, N, Traits, Index>;
  C10_HOST_DEVICE typename View::Element operator[](Index index) const {
    return View(data_, sizes_, strides_)[index];
  }

 private:
  PtrType data_;
  Index sizes_[N];
  Index strides_[N];
};

template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, Traits, int32_t>;
template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, Traits, int64_t>;
template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits, typename Index = int64_t>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, N, Traits, Index>;

}  // namespace light
}  // namespace at
