#pragma once

#include <unordered_map>
#include <unordered_set>

#include "lint/syntax.hpp"

namespace winnow::lint {

// A parsed Python file, and what its names stand for.
class PythonModule {
 public:
  // Drops what `if __name__ == "__main__"` guards, which never runs in a judge.
  explicit PythonModule(Tree tree);

  const Node& root() const { return tree_.root; }
  std::optional<int> cut_at_line() const { return tree_.cut_at_line; }

  // "torch.nn.functional.relu" for `F.relu`. Empty unless the expression certainly names something imported.
  std::string imported_path(const Node& expression) const;
  // Whether a name or an attribute of that spelling is read anywhere.
  bool reads(std::string_view name) const { return read_.contains(name); }
  // The last class of that name, or an empty node.
  const Node& find_class(std::string_view name) const;

 private:
  void note_bindings(const Node& node);
  void note_import(const Node& statement);

  Tree tree_;
  std::unordered_map<std::string_view, std::string> imports_;
  std::unordered_map<std::string_view, int> other_bindings_;
  std::unordered_set<std::string_view> read_;
};

bool is_function(const Node& node);
// What an assignment of any kind writes to, with tuples taken apart. Nothing for another statement.
std::vector<const Node*> assigned_by(const Node& statement);
// The method of that name in a class, or an empty node.
const Node& find_method(const Node& python_class, std::string_view name);

}  // namespace winnow::lint
