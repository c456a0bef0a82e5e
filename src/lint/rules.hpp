// Each rule is in the file of its name, and described in docs/static-check.md.
#pragma once

#include "lint/finding.hpp"
#include "lint/native_code.hpp"
#include "lint/python_module.hpp"

namespace winnow::lint {

// The first call of a compiler for C++ or CUDA; null if there is none.
const Node* find_native_build(const PythonModule& candidate);
void check_custom_kernel(const PythonModule& candidate, Findings& findings);

// Returns the line at which it had to stop, if it did.
std::optional<int> check_barriers(const NativeCode& code, Findings& findings);

}  // namespace winnow::lint
