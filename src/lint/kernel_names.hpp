#pragma once

#include "lint/python_module.hpp"

namespace winnow::lint {

// Where a candidate makes its own kernels, and the names and attributes through which they are reached.
class KernelNames {
 public:
  explicit KernelNames(const PythonModule& module);

  // The first call of a compiler for C++ or CUDA; null if there is none.
  const Node* native_build() const { return native_build_; }
  // Whether there is a kernel in any language.
  bool any() const { return any_; }
  // Whether a kernel is built, named or wrapped anywhere in this code.
  bool appear_in(const Node& node) const { return mentioning_.contains(&node); }
  // Whether the name holds a kernel, or a function or class that uses one.
  bool includes(std::string_view name) const { return names_.contains(name); }

 private:
  bool makes_kernel(const Node& node) const;
  bool mark_mentions(const Node& node);

  const PythonModule& module_;
  const Node* native_build_ = nullptr;
  bool any_ = false;
  std::unordered_set<std::string_view> names_;
  std::unordered_set<const Node*> mentioning_;
};

}  // namespace winnow::lint
