// One tree for both languages. Kinds and fields are spelled as in Python's `ast` and in tree-sitter-cuda.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/words.hpp"

namespace winnow::lint {

// Deeper nodes are left out, so that rules may recurse.
inline constexpr std::size_t kMaxSyntaxDepth = 256;

struct Node {
  std::string_view kind;
  std::string_view field;  // Its role in the parent.
  // C++: all of its source. Python: a name, an operator, a number, or a string literal as it was written.
  std::string_view text;
  int line = 0;  // In the candidate's file.
  std::vector<Node> children;

  // The first child in that role, or else an empty node, so that look-ups can be chained.
  const Node& operator[](std::string_view role) const;
  // The child at that position, or else an empty node.
  const Node& child(std::size_t position) const;
  const Node& last() const { return child(children.size() - 1); }
  std::vector<const Node*> all(std::string_view role) const;

  explicit operator bool() const { return !kind.empty(); }
  bool is(std::string_view other) const { return kind == other; }
};

struct Tree {
  Node root;
  std::optional<int> cut_at_line;              // Where something was first left out.
  std::unique_ptr<const std::string> storage;  // What the nodes point into.
};

// Makes a tree from nodes given parents first.
class TreeBuilder {
 public:
  explicit TreeBuilder(Tree& tree) : tree_(tree) {}
  // False if the node is too deep and was left out.
  bool add(std::size_t depth, Node node);

 private:
  Tree& tree_;
  std::vector<Node*> path_;
};

// Visits a node and all below it, parents first.
template <typename Visit>
void walk(const Node& node, const Visit& visit) {
  visit(node);
  for (const Node& child : node.children) walk(child, visit);
}

// The first node, from this one down, that passes the test; or null.
template <typename Test>
const Node* find_node(const Node& node, const Test& test) {
  if (test(node)) return &node;
  for (const Node& child : node.children) {
    if (const Node* found = find_node(child, test)) return found;
  }
  return nullptr;
}

using base::contains, base::is_word_character, base::one_of, base::starts_with_any;

}  // namespace winnow::lint
