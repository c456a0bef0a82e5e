#include <algorithm>
#include <utility>

#include "lint/kernel_reader.hpp"

namespace winnow::lint {
namespace {

bool gives_per_thread_result(std::string_view function) {
  return starts_with_any(function, {"atomic", "fetch_", "curand", "clock"}) ||
         one_of(function, {"thread_rank", "thread_index", "meta_group_rank", "__activemask", "__lane_id",
                           "LaneId", "WarpId", "laneid", "warpid", "getLaneId", "elect_one_sync",
                           "canonical_warp_idx", "canonical_warp_idx_sync", "canonical_warp_group_idx"});
}

// `bar.sync 0;` waits for the whole block, and `bar.sync 1, 128;` only for that many threads.
bool is_whole_block_instruction(std::string_view assembly) {
  const std::size_t at = std::min(assembly.find("bar.sync"), assembly.find("barrier.sync"));
  if (at == std::string_view::npos) return false;
  const std::size_t end = assembly.find_first_of(",;", at);
  return end == std::string_view::npos || assembly[end] == ';';
}

bool is_dereference(const Node& node) {
  return node.is("pointer_expression") && node["operator"].text == "*";
}

// `p` for `(float*)p` and `reinterpret_cast<float*>(p)`.
const Node& without_casts(const Node& expression) {
  const Node& inner = without_parentheses(expression);
  if (inner.is("cast_expression")) return without_casts(inner["value"]);
  return called_name(inner).ends_with("_cast") ? without_casts(inner["arguments"].last()) : inner;
}

bool accepts(const NativeFunction& function, std::size_t arguments) {
  const std::vector<Node>& parameters = function.parameters->children;
  if (parameters.size() <= arguments) return parameters.size() == arguments;
  return !parameters[arguments].is("parameter_declaration") || parameters[arguments].text == "void";
}

}  // namespace

Value KernelReader::read_expression(const Node& node) {
  if (node.is("identifier") || node.is("type_identifier")) {
    if (const Local* local = find_local(node)) return values_.read(local->variable);
    return node.text == "threadIdx" ? kPerThread : kUniform;
  }
  if (block_size_guards_.contains(&node)) return kUniform;
  if (node.is("call_expression")) return read_call(node);
  if (node.is("assignment_expression")) {
    return read_assignment(node["left"], read(node["right"]), node["operator"].text == "=");
  }
  if (node.is("update_expression")) return read_assignment(node["argument"], kUniform, false);
  if (node.is("conditional_expression")) {
    return read_branches(node, read(node["condition"]), node["consequence"], node["alternative"]);
  }
  if (node.is("binary_expression") && one_of(node["operator"].text, {"&&", "||"})) {
    return read_branches(node, read(node["left"]), node["right"], {});
  }
  if (node.is("condition_clause") && node["value"].is("declaration")) {
    read(node["value"]);
    return locals_.empty() ? kUniform : values_.read(locals_.back().variable);
  }
  if (node.is("gnu_asm_expression")) return read_assembly(node);
  if (one_of(node.kind, {"sizeof_expression", "lambda_expression", "decltype"})) return kUniform;
  return read_children(node);
}

Value KernelReader::read_children(const Node& node) {
  Value value = kUniform;
  for (const Node& child : node.children) value = graph_.either(value, read(child));
  return value;
}

const KernelReader::Local* KernelReader::owner_of(const Node& place, bool through_pointer) const {
  const Node& node = without_casts(place);
  if (node.is("field_expression")) {
    return owner_of(node["argument"], through_pointer || node["operator"].text == "->");
  }
  if (node.is("subscript_expression") || is_dereference(node)) return owner_of(node["argument"], true);
  if (node.is("pointer_expression")) return owner_of(node["argument"]);
  const Local* local = find_local(node);
  if (local == nullptr || local->storage == Storage::Common) return nullptr;
  return !through_pointer || local->storage == Storage::Private ? local : nullptr;
}

Value KernelReader::read_assignment(const Node& target, Value value, bool replaces) {
  const Value old = read(target);
  const Local* owner = owner_of(target);
  const bool whole =
      replaces && owner != nullptr && owner->storage == Storage::Scalar && target.is("identifier");
  if (!whole) value = graph_.either(value, old);
  if (owner != nullptr) values_.write(owner->variable, graph_.either(value, control()));
  return value;
}

Value KernelReader::read_assembly(const Node& node) {
  const std::string_view assembly = node["assembly_code"].text;
  if (is_whole_block_instruction(assembly)) barriers_.push_back({node.line, "bar.sync", reached()});
  Value value = read(node["input_operands"]);
  for (const std::string_view source :
       {"%tid", "%laneid", "%warpid", "%lanemask", "%clock", "atom.", "elect."}) {
    if (contains(assembly, source)) value = kPerThread;
  }
  for (const Node& operand : node["output_operands"].children)
    read_assignment(operand["value"], value, false);
  return kUniform;
}

KernelReader::Argument KernelReader::read_argument(const Node& node) {
  Argument argument{.value = read(node), .is_whole_block = names_whole_block(node)};
  const Node& plain = without_casts(node);
  const Local* named = find_local(plain);
  argument.lambda = plain.is("lambda_expression") ? &plain : (named != nullptr ? named->lambda : nullptr);
  if (const Local* owner = owner_of(plain)) {
    const bool is_address = plain.is("pointer_expression") && !is_dereference(plain);
    if (is_address || (named != nullptr && named->storage == Storage::Private)) argument.pointee = *owner;
    if (!is_address) argument.lvalue = *owner;
    // A write to one field or element leaves the others as they were.
    if (argument.lvalue && named == nullptr) argument.lvalue->storage = Storage::Private;
  }
  return argument;
}

bool KernelReader::names_whole_block(const Node& expression) const {
  const Local* local = find_local(expression);
  return (local != nullptr && local->is_whole_block) ||
         one_of(called_name(expression), {"this_thread_block", "this_grid", "this_cluster"});
}

bool KernelReader::is_barrier(const Node& call) const {
  const std::string_view name = called_name(call);
  const Node& callee = call["function"];
  const bool is_method = callee.is("field_expression");
  if (name == "sync" || name == "synchronize") {
    return names_whole_block(is_method ? callee["argument"] : call["arguments"].child(0));
  }
  // CUB's block-wide algorithms wait inside.
  if (is_method) return starts_with_any(called_name(callee["argument"]), {"BlockReduce", "BlockScan"});
  return name.starts_with("__syncthreads") || name == "__barrier_sync";
}

Value KernelReader::read_call(const Node& node) {
  const Node& callee = node["function"];
  const std::string_view name = called_name(node);
  const Value object = read(callee);
  Value inputs = object;
  std::vector<Argument> arguments;
  for (const Node& argument : node["arguments"].children) {
    inputs = graph_.either(inputs, arguments.emplace_back(read_argument(argument)).value);
  }
  if (is_barrier(node)) {
    barriers_.push_back({node.line, name, reached()});
    return name.starts_with("__syncthreads") ? kUniform : inputs;
  }
  const Local* local = find_local(callee);
  const Node* lambda =
      callee.is("lambda_expression") ? &callee : (local != nullptr ? local->lambda : nullptr);
  if (lambda != nullptr)
    return enter((*lambda)["declarator"]["parameters"], (*lambda)["body"], arguments, true);

  std::optional<Value> result;
  for (const NativeFunction* function : code_.overloads(name)) {
    if (cut_at_line_) break;
    ++steps_;
    if (!function->on_device || function->is_kernel || !accepts(*function, arguments.size())) continue;
    result = graph_.either(result.value_or(object),
                           enter(*function->parameters, function->body(), arguments, false));
  }
  if (result) return *result;

  // A library function may store what it was given through any pointer that it was given.
  if (gives_per_thread_result(name)) inputs = kPerThread;
  for (const Argument& argument : arguments) {
    if (argument.pointee) add_to(argument.pointee->variable, graph_.either(inputs, control()));
  }
  return inputs;
}

Value KernelReader::enter(const Node& parameters, const Node& body, const std::vector<Argument>& arguments,
                          bool captures) {
  Value result = kUniform;
  if (!entered_.insert(&body).second) {  // Recursion.
    for (const Argument& argument : arguments) result = graph_.either(result, argument.value);
    return result;
  }
  result = graph_.make({});
  const std::size_t outer_locals = locals_.size();
  const Value outer_callers = std::exchange(callers_, reached());
  const Value outer_branch = std::exchange(branch_, control());
  Call caller = std::exchange(call_, {captures ? call_.first_visible_local : outer_locals, result,
                                      values_.declare(kUniform), values_.declare(kUniform)});
  steps_ += parameters.children.size();
  for (std::size_t i = 0; i < parameters.children.size(); ++i) {
    const Declared declared = declared_by(parameters.children[i]["declarator"]);
    declare(declared.name, declared, i < arguments.size() ? arguments[i] : Argument{kUniform},
            Storage::Scalar);
  }
  read(body);
  forget_locals(outer_locals);
  call_ = std::move(caller);
  branch_ = outer_branch;
  callers_ = outer_callers;
  entered_.erase(&body);
  return result;
}

}  // namespace winnow::lint
