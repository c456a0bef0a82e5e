#include "lint/syntax.hpp"

#include <algorithm>
#include <cctype>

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

bool one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::find(choices.begin(), choices.end(), word) != choices.end();
}

bool starts_with_any(std::string_view word, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return word.starts_with(prefix); });
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

}  // namespace winnow::lint
