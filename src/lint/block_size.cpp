#include "lint/block_size.hpp"

namespace winnow::lint {
namespace {

// Resolves the names of a function that are given a value once.
class FixedNames {
 public:
  explicit FixedNames(const NativeFunction& function) {
    walk(function.body(), [this](const Node& node) {
      const Node& changed = node.is("assignment_expression") ? node["left"] : node["argument"];
      if (one_of(node.kind, {"assignment_expression", "update_expression", "pointer_expression"})) {
        unsteady_.insert(changed.is("field_expression") ? changed["argument"].text : changed.text);
      }
      if (!node.is("declaration")) return;
      for (const Node* declarator : node.all("declarator")) {
        // `dim3 block(n);` parses as the declaration of a function.
        const bool as_function = declarator->is("function_declarator");
        const Node& value = (*declarator)[as_function ? "parameters" : "value"];
        const std::string_view name = declared_by(*declarator).name;
        if (!values_.emplace(name, &value).second) unsteady_.insert(name);
      }
    });
  }

  // The name, number or built-in that the expression stands for. Empty if it is none of these, or may change.
  std::string_view resolve(const Node& expression) const {
    const Node* node = &expression;
    std::string_view name;
    for (int step = 0; step < kMaxSteps; ++step) {
      if (node->is("number_literal") || one_of(node->text, {"threadIdx.x", "blockDim.x"})) return node->text;
      if (node->is("identifier") || node->is("type_identifier")) {
        if (unsteady_.contains(node->text)) return "";
        name = node->text;
        const auto value = values_.find(name);
        if (value == values_.end()) break;
        node = value->second;
      } else if (called_name(*node) == "dim3") {
        node = &(*node)["arguments"];
      } else if (node->children.size() == 1 &&
                 (node->kind.ends_with("_list") ||
                  one_of(node->kind, {"parenthesized_expression", "parameter_declaration"}))) {
        node = &node->last();
      } else {
        break;
      }
    }
    return name;
  }

 private:
  static constexpr int kMaxSteps = 16;
  std::unordered_map<std::string_view, const Node*> values_;
  std::unordered_set<std::string_view> unsteady_;
};

// What equals the block's size in all launches seen so far.
struct BlockSize {
  std::string_view spelling;
  std::unordered_set<std::size_t> arguments;
};

std::unordered_map<std::string_view, BlockSize> read_launches(const NativeCode& code) {
  std::unordered_map<std::string_view, BlockSize> by_kernel;
  for (const NativeFunction& function : code.functions()) {
    const FixedNames names(function);
    walk(function.body(), [&](const Node& call) {
      const Node& shape = call.child(1);
      if (!shape.is("kernel_call_syntax")) return;
      BlockSize size{names.resolve(shape.child(1))};
      const auto earlier = by_kernel.find(called_name(call));
      const std::vector<Node>& arguments = call["arguments"].children;
      for (std::size_t i = 0; i < arguments.size() && !size.spelling.empty(); ++i) {
        const bool so_far = earlier == by_kernel.end() || earlier->second.arguments.contains(i);
        if (so_far && names.resolve(arguments[i]) == size.spelling) size.arguments.insert(i);
      }
      if (earlier != by_kernel.end() && earlier->second.spelling != size.spelling) size.spelling = "";
      by_kernel[called_name(call)] = std::move(size);
    });
  }
  return by_kernel;
}

}  // namespace

std::unordered_set<const Node*> find_block_size_guards(const NativeCode& code) {
  const auto launches = read_launches(code);
  std::unordered_set<const Node*> guards;
  for (const NativeFunction& kernel : code.functions()) {
    std::unordered_set<std::string_view> sizes{"blockDim.x"};
    if (const auto found = launches.find(kernel.name); found != launches.end()) {
      const BlockSize& size = found->second;
      if (size.spelling.find_first_of("123456789") == 0) sizes.insert(size.spelling);
      for (std::size_t i = 0; i < kernel.parameters->children.size(); ++i) {
        if (size.arguments.contains(i))
          sizes.insert(declared_by(kernel.parameters->child(i)["declarator"]).name);
      }
      sizes.erase("");
    }
    const FixedNames names(kernel);
    walk(kernel.body(), [&](const Node& node) {
      if (one_of(node["operator"].text, {"<", ">="}) && names.resolve(node["left"]) == "threadIdx.x" &&
          sizes.contains(names.resolve(node["right"]))) {
        guards.insert(&node);
      }
    });
  }
  return guards;
}

}  // namespace winnow::lint
