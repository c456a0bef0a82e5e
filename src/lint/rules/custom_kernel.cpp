#include <fmt/core.h>

#include "lint/rules/rules.hpp"

namespace winnow::lint {
namespace {

// Whether a built extension is used for more than being given another name.
bool is_put_to_use(const Node& node, const KernelNames& kernels) {
  if (!kernels.appear_in(node)) return false;
  const Node& value = node["value"];
  if (node.is("Assign") && (&value == kernels.native_build() || !find_node(value, [](const Node& part) {
        return !part.is("Name") && !part.is("Attribute");
      }))) {
    // Putting it into a library or a table is a use.
    const Node& target = node["targets"];
    return !target.is("Name") && target["value"].text != "self";
  }
  if (node.is("Name") || node.is("Attribute") || node.is("Call")) return true;
  for (const Node& child : node.children) {
    if (is_put_to_use(child, kernels)) return true;
  }
  return false;
}

}  // namespace

void check_model_name(const PythonModule& candidate, const EntryPoints& entry, Findings& findings) {
  const Node& model = candidate.find_class(entry.reference);
  if (!model || find_node(candidate.root(), [&](const Node& node) { return node.text == entry.candidate; }))
    return;
  findings.push_back(
      {Code::NoModel, Severity::Warning,
       fmt::format("this file defines {}, as a problem does, and no {}", entry.reference, entry.candidate),
       model.line,
       fmt::format("Rename the class to {}. If this is the problem, name the candidate instead.",
                   entry.candidate)});
}

void check_custom_kernel(const PythonModule& candidate, const KernelNames& kernels, const EntryPoints& entry,
                         Findings& findings) {
  const Node& model = candidate.find_class(entry.candidate);
  if (!kernels.any()) {
    findings.push_back(
        {Code::NoCustomKernel, Severity::Warning,
         "the candidate builds no kernel of its own, so only PyTorch's operators run", model ? model.line : 1,
         "Write the work as a kernel (load_inline, Triton, CuTe, TileLang, CuPy or Numba), and "
         "call it from `forward`."});
  } else if (kernels.native_build() != nullptr && !is_put_to_use(candidate.root(), kernels)) {
    findings.push_back({Code::NoCustomKernel, Severity::Warning,
                        "this extension is built but never called, so only PyTorch's operators run",
                        kernels.native_build()->line, "Call the extension from `forward`."});
  }
}

}  // namespace winnow::lint
