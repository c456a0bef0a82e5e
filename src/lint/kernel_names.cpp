#include "lint/kernel_names.hpp"

namespace winnow::lint {
namespace {

bool builds_native_code(const PythonModule& module, const Node& node) {
  if (!node.is("Call")) return false;
  const Node& callee = node["func"];
  // These names are clear enough after `import *` too.
  if (one_of(callee.text, {"load_inline", "RawKernel", "RawModule", "ElementwiseKernel", "ReductionKernel",
                           "SourceModule", "nvrtcCreateProgram", "_compile_kernel", "load_library", "CDLL",
                           "LoadLibrary", "_create_jit_fn", "_create_multi_output_jit_fn"})) {
    return true;
  }
  const std::string path = module.imported_path(callee);
  if (path.empty()) return callee.is("Name") && callee.text == "load" && node.children.size() > 2;
  return one_of(path, {"torch.utils.cpp_extension.load", "torch.utils.cpp_extension.load_inline"}) ||
         starts_with_any(path, {"cuda.core.", "cuda.bindings.nvrtc.", "cuda.nvrtc.", "pynvrtc.", "cffi."}) ||
         (path.starts_with("cupy.") && path.ends_with("Kernel"));
}

bool names_kernel_language(const PythonModule& module, const Node& node) {
  const std::string path = module.imported_path(node);
  if (path.starts_with("winnow.ops.")) return true;
  return starts_with_any(path, {"triton.", "cutlass.", "tilelang.", "numba.", "helion.", "cupyx.jit.",
                                "warp.", "cuda.tile.", "taichi."}) &&
         one_of(path.substr(path.rfind('.') + 1), {"jit", "njit", "kernel", "prim_func", "compile",
                                                   "rawkernel", "vectorize", "guvectorize", "cfunc"});
}

// The name under which an assignment keeps its value: `cache` for `self.cache[key] = ...`.
std::string_view holder_name(const Node& target) {
  return target.is("Subscript") ? holder_name(target["value"]) : target.text;
}

}  // namespace

KernelNames::KernelNames(const PythonModule& module) : module_(module) {
  native_build_ =
      find_node(module.root(), [&](const Node& node) { return builds_native_code(module, node); });
  // A function may use a name that is bound further down, such as an attribute set in a later method.
  for (int pass = 0; pass < 3; ++pass) any_ = mark_mentions(module.root());
}

bool KernelNames::makes_kernel(const Node& node) const {
  return builds_native_code(module_, node) || names_kernel_language(module_, node) ||
         (native_build_ != nullptr && node.text == "ops" && module_.imported_path(node) == "torch.ops");
}

bool KernelNames::mark_mentions(const Node& node) {
  const bool is_read = (node.is("Name") || node.is("Attribute")) && !node.field.starts_with("target");
  bool mentions = appear_in(node) || (is_read && includes(node.text)) || makes_kernel(node);
  for (const Node& child : node.children) mentions = mark_mentions(child) || mentions;
  if (!mentions) return false;
  mentioning_.insert(&node);
  const bool is_special_method = node.text.starts_with("__") || node.text == "forward";
  if ((is_function(node) && !is_special_method) || node.is("ClassDef")) names_.insert(node.text);
  // What a kernel returns is no kernel, but what a builder or a class returns may be.
  const Node& value = node["value"];
  const bool is_result = value.is("Call") && !makes_kernel(value) && appear_in(value["func"]) &&
                         (value["func"].is("Attribute") && !value["func"].text.starts_with("get"));
  if (!node.kind.ends_with("Assign")) return true;
  for (const Node* target : assigned_by(node)) {
    if (!is_result || !target->is("Name")) names_.insert(holder_name(*target));
  }
  return true;
}

}  // namespace winnow::lint
