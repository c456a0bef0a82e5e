// The one way into ATen's operators, through PyTorch's dispatcher.
#pragma once

#include <light/convert.h>

namespace at {
inline namespace light {

// Holds the interpreter's lock, and the result of one call.
class WINNOW_API Call {
 public:
  Call();
  Call(const Call&) = delete;
  ~Call();

  // These take over the references to their arguments.
  Object* run_operator(const char* name, std::initializer_list<Object*> arguments);
  Object* run_tensor(Object* values, TensorOptions options);

 private:
  int lock_state_;
  Object* result_ = nullptr;
};

// `name` is a literal such as "sum.dim_IntList". Every argument of that schema must follow, in its order.
template <typename Result, typename... Arguments>
Result call_operator(const char* name, const Arguments&... arguments) {
  Call call;
  [[maybe_unused]] Object* result = call.run_operator(name, {to_python(arguments)...});
  if constexpr (!std::is_void_v<Result>) return Convert<Result>::from(result);
}

#ifdef WINNOW_HAS_optional
inline Maybe<MemoryFormat> either_format(TensorOptions options, std::optional<MemoryFormat> format) {
  return format ? Maybe<MemoryFormat>{*format, true} : options.given_format();
}
#endif

}  // namespace light
}  // namespace at

namespace torch {

template <typename Values>
Tensor tensor(const Values& values, TensorOptions options = {}) {
  Call call;
  return Convert<Tensor>::from(call.run_tensor(to_python(values), options));
}

template <typename T>
Tensor tensor(std::initializer_list<T> values, TensorOptions options = {}) {
  return tensor(ArrayRef<T>(values), options);
}

}  // namespace torch
