#include "lint/native_code.hpp"

#include "lint/cuda_parser.hpp"
#include "lint/preprocessor.hpp"

namespace winnow::lint {
namespace {

const Node& inner_declarator(const Node& declarator) {
  const Node& inner = declarator["declarator"];
  return inner ? inner : declarator.last();
}

}  // namespace

NativeCode::NativeCode(const std::vector<LocatedText>& sources) {
  Preprocessor preprocessor;
  for (const LocatedText& source : sources) {
    const Tree& tree = trees_.emplace_back(parse_cuda(preprocessor.run(source)));
    if (!cut_at_line_) cut_at_line_ = tree.cut_at_line;
    bytes_ += tree.root.text.size();
    collect_functions(tree.root);
  }
  if (!cut_at_line_) cut_at_line_ = preprocessor.cut_at_line();
}

void NativeCode::collect_functions(const Node& node) {
  if (!node.is("function_definition")) {
    for (const Node& child : node.children) {
      const bool is_lost_kernel = node.is("ERROR") && child.is("__global__");
      if (is_lost_kernel && !cut_at_line_) cut_at_line_ = child.line;
      collect_functions(child);
    }
    return;
  }
  const Node* declarator = &node["declarator"];
  while (*declarator && !declarator->is("function_declarator")) declarator = &inner_declarator(*declarator);
  const Node& body = node["body"];
  if (!body) return;
  const std::string_view head = node.text.substr(0, body.text.data() - node.text.data());
  const NativeFunction& function = functions_.emplace_back(
      NativeFunction{.name = last_name((*declarator)["declarator"]),
                     .definition = &node,
                     .parameters = &(*declarator)["parameters"],
                     .is_kernel = contains(head, "__global__"),
                     .on_device = contains(head, "__global__") || contains(head, "__device__")});
  if (!function.name.empty()) by_name_[function.name].push_back(&function);
}

const std::vector<const NativeFunction*>& NativeCode::overloads(std::string_view name) const {
  static const std::vector<const NativeFunction*> none;
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? none : found->second;
}

std::string_view last_name(const Node& expression) {
  if (one_of(expression.kind, {"identifier", "field_identifier", "type_identifier"})) return expression.text;
  if (expression.is("field_expression")) return last_name(expression["field"]);
  if (expression.is("dependent_name")) return last_name(expression.last());
  const Node& name = expression["name"];
  return name ? last_name(name) : "";
}

std::string_view called_name(const Node& node) {
  return node.is("call_expression") ? last_name(node["function"]) : "";
}

const Node& without_parentheses(const Node& expression) {
  return expression.is("parenthesized_expression") ? without_parentheses(expression.last()) : expression;
}

Declared declared_by(const Node& declarator) {
  Declared declared;
  const Node* part = &declarator;
  for (; part->kind.ends_with("_declarator"); part = &inner_declarator(*part)) {
    declared.is_pointer = declared.is_pointer || part->is("pointer_declarator");
    declared.is_reference = declared.is_reference || part->is("reference_declarator");
    declared.is_array = declared.is_array || part->is("array_declarator");
  }
  declared.name = last_name(*part);
  return declared;
}

}  // namespace winnow::lint
