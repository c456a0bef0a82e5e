#include <fmt/core.h>

#include "lint/rules/rules.hpp"

namespace winnow::lint {
namespace {

bool launches_on_default_stream(const Node& node) {
  if (!node.is("kernel_call_syntax")) return false;
  const Node& stream = node.child(3);
  return !stream || one_of(stream.text, {"0", "NULL", "nullptr", "cudaStreamDefault", "cudaStreamLegacy"}) ||
         called_name(stream) == "getDefaultCUDAStream";
}

bool changes_current_stream(const PythonModule& candidate) {
  return find_node(candidate.root(), [&](const Node& node) {
    return node.is("Call") && one_of(candidate.imported_path(node["func"]),
                                     {"torch.cuda.stream", "torch.cuda.set_stream", "torch.cuda.graph",
                                      "torch.cuda.CUDAGraph", "torch.cuda.make_graphed_callables"});
  });
}

}  // namespace

void check_streams(const NativeCode& code, const PythonModule& candidate, Findings& findings) {
  std::vector<int> lines;
  for (const NativeFunction& function : code.functions()) {
    if (function.on_device) continue;
    walk(function.body(), [&](const Node& node) {
      if (launches_on_default_stream(node)) lines.push_back(node.line);
    });
  }
  if (lines.empty()) return;
  // The judge calls a model on the default stream, so this does harm there only if the model leaves it.
  const bool harmful = changes_current_stream(candidate);
  findings.push_back(
      {Code::DefaultStream, harmful ? Severity::Warning : Severity::Note,
       fmt::format("{} the default stream instead of PyTorch's current one, which {}",
                   lines.size() == 1 ? "this launch uses"
                                     : fmt::format("this launch and {} more use", lines.size() - 1),
                   harmful ? "races with the candidate's other streams and is left out of its CUDA graphs"
                           : "will go wrong for a caller that uses other streams or CUDA graphs"),
       lines.front(),
       "Include <ATen/cuda/CUDAContext.h> and launch with `<<<grid, block, shared_bytes, "
       "at::cuda::getCurrentCUDAStream()>>>`."});
}

}  // namespace winnow::lint
