#pragma once

#include <unordered_set>

#include "lint/native_code.hpp"

namespace winnow::lint {

// The comparisons `threadIdx.x < n` and `threadIdx.x >= n` in kernels whose every launch has blocks of
// exactly n threads. They look as if they depended on the thread, but do not.
std::unordered_set<const Node*> find_block_size_guards(const NativeCode& code);

}  // namespace winnow::lint
