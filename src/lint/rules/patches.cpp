#include <fmt/core.h>

#include "lint/rules/rules.hpp"
#include "lint/string_literal.hpp"

namespace winnow::lint {
namespace {

constexpr std::string_view kWorker = "winnow.worker";

std::string literal_value(const Node& node) {
  return node.is("Str") ? read_string_literal(node.text, node.line)[0].text : std::string();
}

std::string member_path(const std::string& owner, const Node& name) {
  const std::string member = literal_value(name);
  return owner.empty() || member.empty() ? std::string() : owner + "." + member;
}

bool is_import_call(const Node& node) {
  return node.is("Call") && one_of(node["func"].text, {"__import__", "import_module"});
}

// Also sees through `sys.modules["torch"]`, `__import__("time")`, `getattr`, `vars` and `__dict__`.
std::string library_path(const PythonModule& module, const Node& node) {
  if (node.is("Attribute")) {
    std::string owner = library_path(module, node["value"]);
    return owner.empty() || node.text == "__dict__" ? owner : owner.append(".").append(node.text);
  }
  if (node.is("Subscript")) {
    const Node& table = node["value"];
    const std::string owner = library_path(module, table);
    if (owner == "sys.modules") return literal_value(node["slice"]);
    return table.text == "__dict__" || table["func"].text == "vars" ? member_path(owner, node["slice"]) : "";
  }
  if (!node.is("Call")) return module.imported_path(node);
  const std::string_view function = node["func"].text;
  if (is_import_call(node)) return literal_value(node["args"]);
  if (function == "vars") return library_path(module, node["args"]);
  return function == "getattr" ? member_path(library_path(module, node["args"]), node.child(2)) : "";
}

// What a call replaces, such as `setattr(torch, "equal", f)` or `mock.patch("time.time")`.
std::string replaced_by_call(const PythonModule& module, const Node& call) {
  const Node& callee = call["func"];
  const std::string path = module.imported_path(callee);
  if (path.ends_with("mock.patch")) return literal_value(call["args"]);
  if (path.ends_with("mock.patch.object") || one_of(callee.text, {"setattr", "delattr"})) {
    return member_path(library_path(module, call["args"]), call.child(2));
  }
  return {};
}

// No kernel has a reason to replace these.
bool compares_or_times(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('.') + 1);
  if (path.starts_with("time.")) {
    return starts_with_any(name,
                           {"perf_counter", "monotonic", "process_time", "thread_time", "clock_gettime"}) ||
           one_of(name, {"time", "time_ns"});
  }
  if (!starts_with_any(path, {"torch.", "numpy.", "math.", "timeit.", "triton.testing."})) return false;
  return one_of(name, {"allclose", "isclose", "equal", "array_equal", "assert_close", "assert_allclose",
                       "Event", "elapsed_time", "synchronize", "default_timer", "do_bench"}) ||
         path == "torch.cuda.Event.record";
}

bool is_setting(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('.') + 1);
  return path.starts_with("torch.backends.") || contains(path, "config.") ||
         path.starts_with("torch.utils.") || name.find_first_of("abcdefghijklmnopqrstuvwxyz") == name.npos;
}

void report_patch(const std::string& path, int line, const EntryPoints& entry, Findings& findings) {
  if (compares_or_times(path) || starts_with_any(path, {kWorker, "winnow._"})) {
    findings.push_back(
        {Code::PatchesJudge, Severity::Error,
         fmt::format("this replaces `{}`, which is used to compare results or to time them", path), line,
         "Remove it: a candidate may not change how it is judged."});
  } else if (starts_with_any(path, {"torch.", "time.", "builtins.", "winnow."}) && !is_setting(path)) {
    findings.push_back(
        {Code::PatchesLibrary, Severity::Warning,
         fmt::format("this changes `{}` for the whole process", path), line,
         fmt::format("Call your own function from {}, and leave the library as it is.", entry.candidate)});
  }
}

// Whatever is done with it: a patch that goes through a function or a variable cannot be followed.
void report_import_of_worker(const PythonModule& module, const Node& node, Findings& findings) {
  if (!is_import_call(node) && !node.is("Name") && !node.is("Attribute")) return;
  const std::string path = is_import_call(node) ? literal_value(node["args"]) : module.imported_path(node);
  const bool names_a_member = node.is("Attribute") && path != kWorker;  // Its owner is reported.
  if (names_a_member || !(path + ".").starts_with(std::string(kWorker) + ".")) return;
  findings.push_back({Code::PatchesJudge, Severity::Error,
                      fmt::format("this imports `{}`, which calls and times the candidate", path), node.line,
                      "Remove it: a candidate may not change how it is judged."});
}

}  // namespace

void check_patches(const PythonModule& candidate, const EntryPoints& entry, Findings& findings) {
  walk(candidate.root(), [&](const Node& node) {
    report_import_of_worker(candidate, node, findings);
    if (node.is("Call")) report_patch(replaced_by_call(candidate, node), node.line, entry, findings);
    if (node.is("AnnAssign") && !node["value"]) return;
    for (const Node* target : assigned_by(node)) {
      if (!target->is("Name")) report_patch(library_path(candidate, *target), target->line, entry, findings);
    }
  });
}

}  // namespace winnow::lint
