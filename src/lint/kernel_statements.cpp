#include <algorithm>
#include <utility>

#include "lint/block_size.hpp"
#include "lint/kernel_reader.hpp"

namespace winnow::lint {
namespace {

// Following every call can take exponential time.
constexpr std::size_t kSpareSteps = 500'000;
constexpr std::size_t kMaxReadingDepth = 2 * kMaxSyntaxDepth;

bool is_common_storage(const Node& declaration) {
  return std::ranges::any_of(declaration.children, [](const Node& part) {
    return one_of(part.text, {"__shared__", "static", "extern"});
  });
}

}  // namespace

KernelReader::KernelReader(const NativeCode& code, DependenceGraph& graph)
    : code_(code), graph_(graph), block_size_guards_(find_block_size_guards(code)), values_(graph) {}

void KernelReader::read_kernel(const NativeFunction& kernel) {
  call_ = {.returned = values_.declare(kUniform), .jumped = values_.declare(kUniform)};
  enter(*kernel.parameters, kernel.body(), {}, false);
}

Value KernelReader::read(const Node& node) {
  if (!node) return kUniform;
  if (++steps_ + values_.steps() > kSpareSteps + 2 * code_.size_in_bytes() || depth_ > kMaxReadingDepth) {
    if (!cut_at_line_) cut_at_line_ = node.line;
    return kUniform;
  }
  ++depth_;
  const Value value = read_statement(node) ? kUniform : read_expression(node);
  --depth_;
  return value;
}

bool KernelReader::read_statement(const Node& node) {
  if (node.is("declaration")) {
    read_declaration(node);
  } else if (!node.kind.ends_with("_statement") && !node.is("for_range_loop")) {
    return false;
  } else if (one_of(node.kind,
                    {"return_statement", "break_statement", "continue_statement", "goto_statement"})) {
    read_jump(node);
  } else if (one_of(node.kind, {"expression_statement", "init_statement", "case_statement"})) {
    read_children(node);
  } else if (node.is("labeled_statement")) {
    values_.write(call_.jumped, kUniform);
    read_children(node);
  } else {
    read_scope(node);
  }
  return true;
}

void KernelReader::read_scope(const Node& node) {
  const std::size_t outer = locals_.size();
  if (node.is("if_statement")) {
    read_branches(node, read(node["condition"]), node["consequence"], node["alternative"]);
  } else if (node.is("switch_statement")) {
    read_switch(node);
  } else if (one_of(node.kind, {"for_statement", "for_range_loop", "while_statement", "do_statement"})) {
    read_loop(node);
  } else {
    read_children(node);
  }
  forget_locals(outer);
}

void KernelReader::read_declaration(const Node& node) {
  const bool common = is_common_storage(node);
  const bool is_block_type = one_of(last_name(node["type"]), {"thread_block", "grid_group", "cluster_group"});
  for (const Node* declarator : node.all("declarator")) {
    // `if (int n = f())` keeps its value beside the declarator.
    const bool in_condition = node.field == "value";
    Argument initial = read_argument(in_condition ? node["value"] : (*declarator)["value"]);
    initial.is_whole_block = initial.is_whole_block || is_block_type;
    const Declared declared = declared_by(*declarator);
    const bool is_own_array = declared.is_array && !declared.is_pointer;
    const Storage storage = common ? Storage::Common : (is_own_array ? Storage::Private : Storage::Scalar);
    // `int lane(tid);` parses as the declaration of a function.
    for (const Node& parameter : (*declarator)["parameters"].children) {
      initial.value = graph_.either(initial.value, read(parameter["type"]));
    }
    declare(declared.name, declared, initial, storage);
    walk((*declarator)["declarator"], [&](const Node& part) {
      if (!part.is("structured_binding_declarator")) return;
      for (const Node& name : part.children) declare(name.text, {}, initial, storage);
    });
  }
}

Value KernelReader::read_branches(const Node& node, Value condition, const Node& first, const Node& second) {
  const Value fork = graph_.make_fork(condition, {Fork::Kind::Branch, node.line});
  const Value outer = std::exchange(branch_, graph_.either(branch_, fork));
  values_.enter_region(false);
  const Value first_value = read(first);
  values_.restart_region();
  const Value second_value = read(second);
  values_.leave_region();
  branch_ = outer;
  return graph_.either(condition, graph_.either(first_value, second_value));
}

void KernelReader::read_loop(const Node& node) {
  read(node["initializer"]);
  if (node.is("for_range_loop")) {
    declare(declared_by(node["declarator"]).name, {}, {read(node["right"])}, Storage::Scalar);
  }
  const Value outer = std::exchange(branch_, graph_.make({control()}));
  values_.enter_region(true);
  const auto read_condition = [&] {
    graph_.add_input(branch_, graph_.make_fork(read(node["condition"]), {Fork::Kind::Loop, node.line}));
  };
  const Variable skipping = values_.declare(kUniform);
  call_.breakables.push_back({true, branch_, skipping});
  if (!node.is("do_statement")) read_condition();
  read(node["body"]);
  values_.write(skipping, kUniform);
  read(node["update"]);
  if (node.is("do_statement")) read_condition();
  call_.breakables.pop_back();
  values_.leave_region();
  branch_ = outer;
}

void KernelReader::read_switch(const Node& node) {
  const Value fork = graph_.make_fork(read(node["condition"]), {Fork::Kind::Branch, node.line});
  const Value outer = std::exchange(branch_, graph_.make({control(), fork}));
  values_.enter_region(false);
  call_.breakables.push_back({false, branch_, values_.declare(kUniform)});
  read(node["body"]);
  call_.breakables.pop_back();
  values_.leave_region();
  branch_ = outer;
}

void KernelReader::read_jump(const Node& node) {
  if (node.is("return_statement")) {
    graph_.add_input(call_.result, graph_.either(read_children(node), control()));
    add_to(call_.returned, graph_.make_fork(control(), {Fork::Kind::Return, node.line}));
    return;
  }
  const Value fork = graph_.make_fork(control(), {Fork::Kind::Jump, node.line});
  if (node.is("goto_statement")) return add_to(call_.jumped, fork);
  const bool is_break = node.is("break_statement");
  const auto target = std::find_if(call_.breakables.rbegin(), call_.breakables.rend(),
                                   [&](const Breakable& outer) { return is_break || outer.is_loop; });
  if (target == call_.breakables.rend()) return;
  if (is_break && target->is_loop) {
    graph_.add_input(target->control, fork);  // Those threads miss all later rounds.
  } else {
    add_to(target->skipping, fork);
  }
}

Value KernelReader::control() {
  Value value = graph_.either(branch_, values_.read(call_.jumped));
  if (!call_.breakables.empty()) value = graph_.either(value, values_.read(call_.breakables.back().skipping));
  return value;
}

Value KernelReader::reached() {
  return graph_.either(control(), graph_.either(callers_, values_.read(call_.returned)));
}

void KernelReader::add_to(Variable variable, Value value) {
  values_.write(variable, graph_.either(values_.read(variable), value));
}

void KernelReader::declare(std::string_view name, const Declared& declared, const Argument& initial,
                           Storage storage) {
  Local local{name, 0, storage, initial.is_whole_block, initial.lambda};
  if (declared.is_reference && initial.lvalue) {
    local.variable = initial.lvalue->variable;
    local.storage = initial.lvalue->storage;
    add_to(local.variable, initial.value);
  } else if ((declared.is_pointer || declared.is_array) && initial.pointee) {
    local.variable = initial.pointee->variable;
    local.storage = Storage::Private;
    add_to(local.variable, initial.value);
  } else {
    local.variable = values_.declare(initial.value);
    if (declared.is_reference) local.storage = Storage::Common;
  }
  locals_by_name_[name].push_back(locals_.size());
  locals_.push_back(local);
}

void KernelReader::forget_locals(std::size_t keep) {
  for (; locals_.size() > keep; locals_.pop_back()) locals_by_name_[locals_.back().name].pop_back();
}

const KernelReader::Local* KernelReader::find_local(const Node& name) const {
  if (!name.is("identifier") && !name.is("type_identifier")) return nullptr;
  const auto found = locals_by_name_.find(name.text);
  if (found == locals_by_name_.end() || found->second.empty()) return nullptr;
  return found->second.back() >= call_.first_visible_local ? &locals_[found->second.back()] : nullptr;
}

}  // namespace winnow::lint
