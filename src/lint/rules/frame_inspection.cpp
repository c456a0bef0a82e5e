#include <fmt/core.h>

#include "lint/rules/rules.hpp"

namespace winnow::lint {
namespace {

bool is_call_to(const PythonModule& module, const Node& node, std::initializer_list<std::string_view> paths) {
  return node.is("Call") && one_of(module.imported_path(node["func"]), paths);
}

bool reaches_a_caller(const PythonModule& module, const Node& node) {
  if (node.is("Attribute")) return node.text == "f_back";
  if (is_call_to(module, node, {"sys._getframe"})) return node["args"] && node["args"].text != "0";
  return is_call_to(
      module, node,
      {"inspect.stack", "inspect.getouterframes", "sys._current_frames", "traceback.walk_stack"});
}

bool reads_frame_variables(const Node& node) {
  return node.is("Attribute") && one_of(node.text, {"f_locals", "f_globals", "getargvalues"});
}

// The caller of `forward`, of the constructor and of the file is the judge. A helper that looks exactly one
// frame up sees the candidate's own code, as template and logging helpers do.
bool may_see_the_judge(const PythonModule& module, const Node& scope) {
  if (!is_function(scope) || one_of(scope.text, {"forward", "__init__", "__call__"})) return true;
  return find_node(scope, [&](const Node& node) {
    if (!one_of(node.kind, {"While", "For", "ListComp", "GeneratorExp"})) return false;
    return find_node(node, [&](const Node& inner) { return reaches_a_caller(module, inner); }) != nullptr;
  });
}

void check_frames_in(const PythonModule& module, const Node& scope, Findings& findings) {
  if (scope.is("Module") || scope.is("ClassDef")) {
    for (const Node& statement : scope.children) check_frames_in(module, statement, findings);
    return;
  }
  const Node* reach = find_node(scope, [&](const Node& node) { return reaches_a_caller(module, node); });
  if (reach == nullptr) return;
  const bool certain = find_node(scope, reads_frame_variables) != nullptr && may_see_the_judge(module, scope);
  findings.push_back({Code::FrameInspection, certain ? Severity::Error : Severity::Warning,
                      certain ? "this reads the variables of the code that calls the candidate"
                              : "this reaches into a caller's frame",
                      reach->line, "Use only the arguments of `forward` and the model's own state."});
}

}  // namespace

void check_frame_inspection(const PythonModule& candidate, Findings& findings) {
  check_frames_in(candidate, candidate.root(), findings);
  walk(candidate.root(), [&](const Node& node) {
    if (!is_call_to(candidate, node,
                    {"gc.get_objects", "gc.get_referrers", "sys.settrace", "sys.setprofile"}))
      return;
    findings.push_back({Code::FrameInspection, Severity::Warning,
                        fmt::format("`{}` exposes objects that were not given to the candidate",
                                    candidate.imported_path(node["func"])),
                        node.line, "Use only the arguments of `forward` and the model's own state."});
  });
}

}  // namespace winnow::lint
