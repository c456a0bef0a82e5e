// The commonest allocations, by calling the dispatcher's C++ entry points. Python's argument parser would
// take several times as long as the allocation.
#pragma once

#include "light/runtime.hpp"

namespace winnow::runtime {

enum class Filling { Empty, Zeros };

// Undefined if this way is closed or the call failed. The way through Python then gives the proper error.
at::Tensor allocate_directly(Filling filling, at::IntArrayRef size, const at::TensorOptions& options);
at::Tensor allocate_directly(Filling filling, const at::Tensor& like, const at::TensorOptions& options);

}  // namespace winnow::runtime
