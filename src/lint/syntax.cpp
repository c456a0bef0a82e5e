#include "lint/syntax.hpp"

namespace winnow::lint {
namespace {

const Node& absent_node() {
  static const Node node;
  return node;
}

}  // namespace

const Node& Node::operator[](std::string_view role) const {
  for (const Node& node : children) {
    if (node.field == role) return node;
  }
  return absent_node();
}

const Node& Node::child(std::size_t position) const {
  return position < children.size() ? children[position] : absent_node();
}

std::vector<const Node*> Node::all(std::string_view role) const {
  std::vector<const Node*> nodes;
  for (const Node& node : children) {
    if (node.field == role) nodes.push_back(&node);
  }
  return nodes;
}

bool TreeBuilder::add(std::size_t depth, Node node) {
  if (depth > kMaxSyntaxDepth || depth > path_.size()) {
    if (!tree_.cut_at_line) tree_.cut_at_line = node.line;
    return false;
  }
  path_.resize(depth);
  Node& place = path_.empty() ? tree_.root : path_.back()->children.emplace_back();
  place = std::move(node);
  path_.push_back(&place);
  return true;
}

}  // namespace winnow::lint
