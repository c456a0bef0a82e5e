#include "lint/number_types.hpp"

#include <algorithm>

namespace winnow::lint {
namespace {

NumberType type_of_literal(std::string_view literal) {
  const bool hexadecimal = starts_with_any(literal, {"0x", "0X"});
  if (literal.find_first_of(hexadecimal ? ".pP" : ".eEf") != std::string_view::npos)
    return NumberType::Floating;
  return literal.find_first_of("lL") != std::string_view::npos ? NumberType::Wide : NumberType::Narrow;
}

}  // namespace

NumberType type_named(const Node& type) {
  if (type.is("type_descriptor")) return type["declarator"] ? NumberType::Unknown : type_named(type["type"]);
  if (type.is("sized_type_specifier") && !contains(type.text, "double")) {
    return contains(type.text, "long") ? NumberType::Wide : NumberType::Narrow;
  }
  const std::string_view name = type.is("qualified_identifier") ? type["name"].text : type.text;
  if (one_of(name, {"int", "uint", "int32_t", "uint32_t"})) return NumberType::Narrow;
  if (one_of(name, {"int64_t", "uint64_t", "size_t", "ssize_t", "ptrdiff_t"})) return NumberType::Wide;
  return one_of(name, {"float", "double", "scalar_t"}) ? NumberType::Floating : NumberType::Unknown;
}

NumberTypes::NumberTypes(const NativeFunction& function) { read(*function.definition); }

NumberType NumberTypes::of(const Node& expression) const {
  const auto found = types_.find(&expression);
  return found == types_.end() ? NumberType::Unknown : found->second;
}

const NumberTypes::Name* NumberTypes::find(const Node& identifier) const {
  const auto found = identifier.is("identifier") ? names_.find(identifier.text) : names_.end();
  return found == names_.end() ? nullptr : &found->second;
}

void NumberTypes::read(const Node& node) {
  for (const Node& child : node.children) read(child);
  if (const NumberType type = derive(node); type != NumberType::Unknown) types_[&node] = type;
  if (!node.kind.ends_with("declaration")) return;
  const Node& type = node["type"];
  for (const Node* declarator : node.all("declarator")) {
    const Declared declared = declared_by(*declarator);
    names_[declared.name] = {type.text == "auto" ? of((*declarator)["value"]) : type_named(type),
                             declared.is_pointer || declared.is_array};
  }
}

NumberType NumberTypes::derive(const Node& node) const {
  if (node.is("number_literal")) return type_of_literal(node.text);
  if (const Name* name = find(node)) return name->is_pointer ? NumberType::Unknown : name->type;
  if (node.is("subscript_expression")) {
    const Name* array = find(node["argument"]);
    return array != nullptr ? array->type : NumberType::Unknown;
  }
  if (node.is("field_expression")) {
    const bool built_in = one_of(node["argument"].text, {"threadIdx", "blockIdx", "blockDim", "gridDim"});
    return built_in ? NumberType::Narrow : NumberType::Unknown;
  }
  if (node.is("parenthesized_expression") || node.is("unary_expression")) return of(node.last());
  if (node.is("cast_expression")) return type_named(node["type"]);
  if (node.is("binary_expression")) return std::max(of(node["left"]), of(node["right"]));
  if (!node.is("call_expression")) return NumberType::Unknown;
  const std::string_view function = called_name(node);
  if (function == "static_cast") return type_named(node["function"]["arguments"].child(0));
  if (one_of(function, {"numel", "size", "stride"})) return NumberType::Wide;
  return type_named(node["function"]);
}

}  // namespace winnow::lint
