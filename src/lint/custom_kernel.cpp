#include "lint/rules.hpp"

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
  if (path.empty())
    return callee.text == "load" && (node["keywords"] || node.children.size() > 2) && callee.is("Name");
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

}  // namespace

const Node* find_native_build(const PythonModule& candidate) {
  return find_node(candidate.root(), [&](const Node& node) { return builds_native_code(candidate, node); });
}

void check_custom_kernel(const PythonModule& candidate, Findings& findings) {
  if (find_native_build(candidate) != nullptr) return;
  if (find_node(candidate.root(), [&](const Node& node) { return names_kernel_language(candidate, node); }))
    return;
  const Node& model = candidate.find_class("ModelNew");
  findings.push_back(
      {"no_custom_kernel", Severity::Warning,
       "the candidate builds no kernel of its own, so only PyTorch's operators run", model ? model.line : 1,
       "Write the work as a kernel (load_inline, Triton, CuTe, TileLang, CuPy or Numba), and call "
       "it from `forward`."});
}

}  // namespace winnow::lint
