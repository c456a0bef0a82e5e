// The parts of at::Tensor that PyTorch writes by hand on top of its operators.
#include "light/runtime.hpp"

namespace at {
inline namespace light {

using namespace winnow::runtime;

namespace {

Owned key_for(const indexing::TensorIndex& index) {
  using Kind = indexing::TensorIndex::Kind;
  const auto bound = [](std::optional<int64_t> value) {
    return owned_value(Maybe<int64_t>{value.value_or(0), value.has_value()});
  };
  if (index.kind == Kind::Number) return owned_value(index.number);
  if (index.kind == Kind::Elements) return owned_value(index.elements);
  if (index.kind != Kind::Range) return Owned(Py_NewRef(index.kind == Kind::Rest ? Py_Ellipsis : Py_None));
  const indexing::Slice& range = index.range;
  return own(PySlice_New(bound(range.start).get(), bound(range.stop).get(), bound(range.step).get()));
}

Owned key_for(std::initializer_list<indexing::TensorIndex> indices) {
  Owned key = own(PyTuple_New(static_cast<Py_ssize_t>(indices.size())));
  Py_ssize_t position = 0;
  for (const auto& index : indices) PyTuple_SetItem(key.get(), position++, key_for(index).release());
  return key;
}

template <typename Value>
Tensor& put(Tensor& tensor, std::initializer_list<indexing::TensorIndex> indices, const Value& value) {
  const HeldGil locked;
  if (PyObject_SetItem(owned_value(tensor).get(), key_for(indices).get(), owned_value(value).get()) != 0) {
    checked(nullptr);
  }
  return tensor;
}

}  // namespace

Scalar Tensor::item() const { return call_operator<Scalar>("item", *this); }

Tensor Tensor::contiguous(MemoryFormat format) const {
  return is_contiguous(format) ? *this : call_operator<Tensor>("contiguous", *this, format);
}

Tensor Tensor::to(TensorOptions options, bool non_blocking, bool copy) const {
  const bool same_type = options.given_dtype().value_or(scalar_type()) == scalar_type();
  const bool same_device = options.given_device().value_or(device()) == device();
  if (same_type && same_device && !copy && !options.given_format().given) return *this;
  return call_operator<Tensor>("to.dtype_layout", *this, options.given_dtype(), options.given_layout(),
                               options.given_device(), options.given_pinning(), non_blocking, copy,
                               options.given_format());
}

Tensor Tensor::to(Device where, ScalarType element, bool non_blocking, bool copy) const {
  return to(TensorOptions(where).dtype(element), non_blocking, copy);
}

Tensor Tensor::to(Device where, TypeMeta element, bool non_blocking, bool copy) const {
  return to(where, element.toScalarType(), non_blocking, copy);
}

Tensor Tensor::to(const Tensor& like, bool non_blocking, bool copy) const {
  return to(like.options(), non_blocking, copy);
}

Tensor Tensor::operator[](int64_t position) const {
  return call_operator<Tensor>("select.int", *this, 0, position);
}

Tensor Tensor::operator[](const Tensor& position) const {
  TORCH_CHECK_INDEX(position.dim() == 0, "Can only index with tensors that are scalars (zero-dim)");
  TORCH_CHECK_INDEX(isIntegralType(position.scalar_type(), false),
                    "Can only index tensors with integral scalars");
  return (*this)[position.item<int64_t>()];
}

Tensor Tensor::index(std::initializer_list<indexing::TensorIndex> indices) const {
  const HeldGil locked;
  const Owned result = own(PyObject_GetItem(owned_value(*this).get(), key_for(indices).get()));
  return Convert<Tensor>::from(opaque(result.get()));
}

Tensor& Tensor::index_put_(std::initializer_list<indexing::TensorIndex> indices, const Tensor& values) {
  return put(*this, indices, values);
}

Tensor& Tensor::index_put_(std::initializer_list<indexing::TensorIndex> indices, const Scalar& value) {
  return put(*this, indices, value);
}

Tensor& Tensor::operator=(const Tensor& values) && {
  if (this != &values) call_operator<void>("copy_", *this, values, false);
  return *this;
}

Tensor& Tensor::operator=(const Scalar& value) && {
  call_operator<void>("fill_.Scalar", *this, value);
  return *this;
}

Tensor Tensor::operator-() const { return call_operator<Tensor>("neg", *this); }
Tensor Tensor::operator~() const { return call_operator<Tensor>("bitwise_not", *this); }

Tensor& Tensor::operator&=(const Tensor& other) {
  call_operator<void>("bitwise_and_.Tensor", *this, other);
  return *this;
}

Tensor& Tensor::operator|=(const Tensor& other) {
  call_operator<void>("bitwise_or_.Tensor", *this, other);
  return *this;
}

// The last arguments are what the schema has after `other`.
#define WINNOW_UPDATE(op, name, ...)                                               \
  Tensor& Tensor::operator op(const Tensor& other) {                               \
    call_operator<void>(name "_.Tensor", *this, other __VA_OPT__(, ) __VA_ARGS__); \
    return *this;                                                                  \
  }                                                                                \
  Tensor& Tensor::operator op(const Scalar& other) {                               \
    call_operator<void>(name "_.Scalar", *this, other __VA_OPT__(, ) __VA_ARGS__); \
    return *this;                                                                  \
  }
WINNOW_UPDATE(+=, "add", 1)
WINNOW_UPDATE(-=, "sub", 1)
WINNOW_UPDATE(*=, "mul")
WINNOW_UPDATE(/=, "div")

// `reflected` is the result with the number on the left.
#define WINNOW_BINARY(op, name, reflected, ...)                                           \
  Tensor operator op(const Tensor& left, const Tensor& right) {                           \
    return call_operator<Tensor>(name ".Tensor", left, right __VA_OPT__(, ) __VA_ARGS__); \
  }                                                                                       \
  Tensor operator op(const Tensor& left, const Scalar& right) {                           \
    return call_operator<Tensor>(name ".Scalar", left, right __VA_OPT__(, ) __VA_ARGS__); \
  }                                                                                       \
  Tensor operator op(const Scalar& left, const Tensor& right) { return reflected; }
WINNOW_BINARY(+, "add", right + left, 1)
WINNOW_BINARY(-, "sub", full_like(right, left) -= right, 1)
WINNOW_BINARY(*, "mul", (right * left))
WINNOW_BINARY(/, "div", full_like(right, left) /= right)
WINNOW_BINARY(%, "remainder", full_like(right, left) % right)
WINNOW_BINARY(&, "bitwise_and", (right & left))
WINNOW_BINARY(|, "bitwise_or", right | left)
WINNOW_BINARY(^, "bitwise_xor", right ^ left)
WINNOW_BINARY(<, "lt", right> left)
WINNOW_BINARY(<=, "le", right >= left)
WINNOW_BINARY(>, "gt", right < left)
WINNOW_BINARY(>=, "ge", right <= left)
WINNOW_BINARY(==, "eq", right == left)
WINNOW_BINARY(!=, "ne", right != left)

}  // namespace light
}  // namespace at
