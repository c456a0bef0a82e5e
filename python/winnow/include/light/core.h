// What every one of PyTorch's main headers gives.
#pragma once

#include <light/call.h>
#include <light/dispatch.h>
#include <light/indexing.h>

#ifndef WINNOW_LIGHT_RUNTIME
#include <generated/operators.h>
#endif

namespace at {
inline namespace light {

// The address of a function that one of PyTorch's loaded libraries exports. Throws if there is none.
WINNOW_API void* torch_function(const char* symbol);

#if defined(WINNOW_HAS_ostream)
template <typename T, std::enable_if_t<std::is_same_v<T, IntArrayRef> || std::is_same_v<T, ScalarType> ||
                                           std::is_same_v<T, TypeMeta> || std::is_same_v<T, Device>,
                                       int> = 0>
std::ostream& operator<<(std::ostream& stream, const T& value) {
  Text text;
  append(text, value);
  return stream << text.c_str();
}
#endif

}  // namespace light
}  // namespace at

// A namespace of its own in PyTorch too: torch::cuda has no streams.
namespace torch::cuda {

inline bool is_available() {
  return reinterpret_cast<bool (*)()>(torch_function("_ZN5torch4cuda12is_availableEv"))();
}

inline void synchronize(int64_t device = -1) {
  reinterpret_cast<void (*)(int64_t)>(torch_function("_ZN5torch4cuda11synchronizeEl"))(device);
}

}  // namespace torch::cuda
