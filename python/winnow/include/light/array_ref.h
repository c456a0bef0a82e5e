#pragma once

#include <light/error.h>

namespace at {
inline namespace light {

template <typename Container, typename T>
using IfHolds =
    std::enable_if_t<std::is_same_v<decltype(std::declval<const Container&>().data()), const T*>, int>;

template <typename T>
class ArrayRef {
 public:
  using value_type = T;
  using iterator = const T*;
  using const_iterator = const T*;

  constexpr ArrayRef() = default;
  constexpr ArrayRef(const T& one) : data_(&one), size_(1) {}
  constexpr ArrayRef(const T* data, size_t size) : data_(data), size_(size) {}
  constexpr ArrayRef(const T* begin, const T* end) : data_(begin), size_(end - begin) {}
  constexpr ArrayRef(const std::initializer_list<T>& list) : ArrayRef(list.begin(), list.size()) {}
  template <size_t N>
  constexpr ArrayRef(const T (&array)[N]) : data_(array), size_(N) {}
  template <typename Container, IfHolds<Container, T> = 0>
  constexpr ArrayRef(const Container& container) : data_(container.data()), size_(container.size()) {}

  constexpr const T* data() const { return data_; }
  constexpr size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr const T* begin() const { return data_; }
  constexpr const T* end() const { return data_ + size_; }
  constexpr const T& operator[](size_t index) const { return data_[index]; }
  const T& at(size_t index) const {
    TORCH_CHECK(index < size_, "ArrayRef: invalid index Index = ", index, "; Length = ", size_);
    return data_[index];
  }
  const T& front() const { return at(0); }
  const T& back() const { return at(size_ - 1); }
  ArrayRef slice(size_t start) const { return slice(start, size_ - start); }
  ArrayRef slice(size_t start, size_t length) const {
    TORCH_CHECK(start <= size_ && length <= size_ - start, "ArrayRef: invalid slice");
    return ArrayRef(data_ + start, length);
  }
#ifdef WINNOW_HAS_vector
  std::vector<T> vec() const { return std::vector<T>(begin(), end()); }
#endif

  bool equals(ArrayRef other) const {
    if (size_ != other.size_) return false;
    for (size_t i = 0; i < size_; ++i) {
      if (data_[i] != other.data_[i]) return false;
    }
    return true;
  }
  friend bool operator==(ArrayRef left, ArrayRef right) { return left.equals(right); }
  friend bool operator!=(ArrayRef left, ArrayRef right) { return !left.equals(right); }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

using IntArrayRef = ArrayRef<int64_t>;

WINNOW_API void append(Text& text, IntArrayRef values);

#ifdef WINNOW_HAS_optional
struct OptionalIntArrayRef {
  OptionalIntArrayRef() = default;
  OptionalIntArrayRef(std::nullopt_t) {}
  OptionalIntArrayRef(const int64_t& one) : values(IntArrayRef(one)) {}
  OptionalIntArrayRef(const std::initializer_list<int64_t>& list) : values(IntArrayRef(list)) {}
  template <typename Container, IfHolds<Container, int64_t> = 0>
  OptionalIntArrayRef(const Container& container) : values(IntArrayRef(container)) {}

  std::optional<IntArrayRef> values;
};
#endif

template <typename Integer>
class IntegerRange {
 public:
  struct Position {
    Integer value;
    constexpr Integer operator*() const { return value; }
    constexpr void operator++() { ++value; }
    constexpr bool operator!=(Position end) const { return value < end.value; }
  };

  constexpr IntegerRange(Integer begin, Integer end) : begin_(begin), end_(end) {}
  constexpr Position begin() const { return {begin_}; }
  constexpr Position end() const { return {end_}; }

 private:
  Integer begin_, end_;
};

}  // namespace light
}  // namespace at

namespace c10 {

inline int64_t multiply_integers(at::IntArrayRef values) {
  int64_t product = 1;
  for (const int64_t value : values) product *= value;
  return product;
}

template <typename Begin, typename Integer>
constexpr at::IntegerRange<Integer> irange(Begin begin, Integer end) {
  return {static_cast<Integer>(begin), end};
}

template <typename Integer>
constexpr at::IntegerRange<Integer> irange(Integer end) {
  return {Integer(), end};
}

}  // namespace c10
