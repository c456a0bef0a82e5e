// The light headers spell the part of PyTorch's C++ API that kernels use, and parse in a small share of the
// time. They declare much and define little: the definitions are in the module winnow._light.
//
// For each extension the builder generates three files:
//   generated/needs.h      the standard and CUDA headers that its words call for, each with a macro such as
//                          WINNOW_HAS_vector. Members behind those macros never change a layout.
//   generated/methods.h    declarations of the ATen methods that it names
//   generated/operators.h  their definitions, and the ATen functions that it names
//
// Everything lives in at::light, so that no symbol can be taken for one of PyTorch's own.
#pragma once

// <math.h> and <stdlib.h> decide what an unqualified abs(x) means, so they are never left to a guess.
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <limits>
#include <type_traits>
#include <utility>

#ifndef WINNOW_LIGHT_RUNTIME
#include <generated/needs.h>
#endif

#define WINNOW_API __attribute__((visibility("default")))

#ifdef __CUDACC__
#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_HOST __host__
#else
#define C10_HOST_DEVICE
#define C10_DEVICE
#define C10_HOST
#endif

#define C10_WARP_SIZE 32
#define C10_RESTRICT __restrict
#define C10_ALWAYS_INLINE __attribute__((__always_inline__)) inline
#define C10_LIKELY(condition) (__builtin_expect(static_cast<bool>(condition), 1))
#define C10_UNLIKELY(condition) (__builtin_expect(static_cast<bool>(condition), 0))
#define CUDA_KERNEL_ASSERT(condition) assert(condition)

namespace at {
inline namespace light {}
namespace cuda {}
}  // namespace at

namespace c10 {
using namespace at;
#ifdef WINNOW_HAS_optional
using std::make_optional;
using std::nullopt;
using std::nullopt_t;
using std::optional;
#endif
#ifdef WINNOW_HAS_string_view
using std::string_view;
#endif
}  // namespace c10

namespace at {
#ifdef WINNOW_HAS_optional
using std::nullopt;
using std::optional;
#endif
}  // namespace at

namespace torch {
using namespace at;
}
