#include "lint/python_module.hpp"

#include "base/text.hpp"

namespace winnow::lint {
namespace {

// Aliases of aliases must not let paths grow with the file.
constexpr std::size_t kMaxImportedPath = 200;

bool is_main_guard(const Node& statement) {
  const Node& test = statement["test"];
  return statement.is("If") && test.is("Compare") && test.text == "Eq" && test["left"].text == "__name__" &&
         contains(test["comparators"].text, "__main__");
}

void collect_targets(const Node& target, std::vector<const Node*>& targets) {
  if (!one_of(target.kind, {"Tuple", "List", "Starred"})) return targets.push_back(&target);
  for (const Node& element : target.children) collect_targets(element, targets);
}

void collect_reads(const Node& node, std::unordered_set<std::string_view>& names) {
  const bool written = one_of(node.field, {"target", "targets"});
  if ((node.is("Name") || node.is("Attribute")) && !written) names.insert(node.text);
  for (const Node& child : node.children) collect_reads(child, names);
}

template <typename Test>
const Node& last_child_where(const Node& parent, const Test& test) {
  std::size_t position = parent.children.size();
  for (std::size_t i = 0; i < parent.children.size(); ++i) {
    if (test(parent.children[i])) position = i;
  }
  return parent.child(position);
}

}  // namespace

PythonModule::PythonModule(Tree tree) : tree_(std::move(tree)) {
  for (Node& statement : tree_.root.children) {
    if (!is_main_guard(statement)) continue;
    std::erase_if(statement.children, [](const Node& part) { return part.field == "body"; });
  }
  collect_reads(root(), read_);
  walk(root(), [this](const Node& node) { note_bindings(node); });
  // `Event = torch.cuda.Event` is as good as an import, if nothing else binds that name.
  walk(root(), [this](const Node& node) {
    if (!node.is("Assign")) return;
    const Node& target = node["targets"];
    if (!target.is("Name") || other_bindings_[target.text] != 1) return;
    std::string path = imported_path(node["value"]);
    if (!path.empty() && imports_.emplace(target.text, std::move(path)).second) {
      other_bindings_[target.text] = 0;
    }
  });
}

void PythonModule::note_bindings(const Node& node) {
  if (node.is("Import") || node.is("ImportFrom")) note_import(node);
  if (is_function(node) || one_of(node.kind, {"ClassDef", "arg", "ExceptHandler"})) {
    ++other_bindings_[node.text];
  }
  for (const Node* target : assigned_by(node)) {
    // `except ImportError: triton = None` leaves no other meaning.
    if (target->is("Name") && node["value"].text != "None") ++other_bindings_[target->text];
  }
}

void PythonModule::note_import(const Node& statement) {
  for (const Node& alias : statement.children) {
    const std::string_view name = alias.text.substr(0, alias.text.find(' '));
    const std::string_view as = base::trim(alias.text.substr(name.size()));
    const std::string_view head = name.substr(0, name.find('.'));
    if (statement.is("ImportFrom")) {
      const std::string_view package = statement.text.substr(0, kMaxImportedPath);
      imports_[as.empty() ? name : as] = std::string(package).append(".").append(name);
    } else {
      imports_[as.empty() ? head : as] = as.empty() ? head : name;
    }
  }
}

std::string PythonModule::imported_path(const Node& expression) const {
  if (expression.is("Attribute")) {
    std::string path = imported_path(expression["value"]);
    if (path.empty() || path.size() > kMaxImportedPath) return {};
    return path.append(".").append(expression.text);
  }
  if (!expression.is("Name")) return {};
  const auto imported = imports_.find(expression.text);
  const auto rebound = other_bindings_.find(expression.text);
  if (imported == imports_.end() || (rebound != other_bindings_.end() && rebound->second > 0)) return {};
  return imported->second.size() > kMaxImportedPath ? std::string() : imported->second;
}

const Node& PythonModule::find_class(std::string_view name) const {
  return last_child_where(root(), [&](const Node& node) { return node.is("ClassDef") && node.text == name; });
}

bool is_function(const Node& node) { return node.is("FunctionDef") || node.is("AsyncFunctionDef"); }

std::vector<const Node*> assigned_by(const Node& statement) {
  std::vector<const Node*> targets;
  for (const Node& child : statement.children) {
    if (one_of(child.field, {"target", "targets", "optional_vars"})) collect_targets(child, targets);
  }
  return targets;
}

const Node& find_method(const Node& python_class, std::string_view name) {
  return last_child_where(python_class,
                          [&](const Node& node) { return is_function(node) && node.text == name; });
}

}  // namespace winnow::lint
