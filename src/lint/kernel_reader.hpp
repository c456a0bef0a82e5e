// Reads a kernel as one thread would run it, entering the functions that it calls, and builds the graph of
// what depends on the thread. Parameters, block indices and memory at a uniform address are uniform.
// Statements are in kernel_statements.cpp, and expressions in kernel_expressions.cpp.
#pragma once

#include <unordered_set>

#include "lint/dependence.hpp"
#include "lint/native_code.hpp"

namespace winnow::lint {

struct BarrierUse {
  int line = 0;
  std::string_view name;
  Value reached = kUniform;  // Varies if only some threads get here.
};

class KernelReader {
 public:
  KernelReader(const NativeCode& code, DependenceGraph& graph);

  void read_kernel(const NativeFunction& kernel);
  const std::vector<BarrierUse>& barriers() const { return barriers_; }
  // Where calls first grew too many or too deep to follow.
  std::optional<int> cut_at_line() const { return cut_at_line_; }

 private:
  using Variable = VariableValues::Variable;

  // Where the elements and fields of a name are kept.
  enum class Storage {
    Scalar,   // In the thread's own variable, but `[]`, `*` and `->` lead to common memory.
    Private,  // All in the thread's own variable: a local array, or a pointer to a local.
    Common,   // In memory that all threads see alike; the variable holds only the address.
  };
  struct Local {
    std::string_view name;
    Variable variable = 0;
    Storage storage = Storage::Scalar;
    bool is_whole_block = false;  // A cooperative group of the block or more.
    const Node* lambda = nullptr;
  };
  struct Argument {
    Value value;
    std::optional<Local> lvalue;   // What a reference to it would change.
    std::optional<Local> pointee;  // What it points to, if that is the thread's own.
    bool is_whole_block = false;
    const Node* lambda = nullptr;
  };
  // A loop or a switch.
  struct Breakable {
    bool is_loop;
    Value control;
    Variable skipping;  // Varies where some threads skip to its end.
  };
  struct Call {
    std::size_t first_visible_local = 0;
    Value result = kUniform;
    Variable returned = 0;
    Variable jumped = 0;
    std::vector<Breakable> breakables;
  };

  // Gives the value of an expression, and kUniform for a statement.
  Value read(const Node& node);
  bool read_statement(const Node& node);
  void read_scope(const Node& node);
  void read_declaration(const Node& node);
  Value read_branches(const Node& node, Value condition, const Node& first, const Node& second);
  void read_loop(const Node& node);
  void read_switch(const Node& node);
  void read_jump(const Node& node);

  Value read_expression(const Node& node);
  Value read_children(const Node& node);
  Value read_assignment(const Node& target, Value value, bool replaces);
  Value read_assembly(const Node& node);
  Value read_call(const Node& node);
  Argument read_argument(const Node& node);
  Value enter(const Node& parameters, const Node& body, const std::vector<Argument>& arguments,
              bool captures);
  bool is_barrier(const Node& call) const;
  bool names_whole_block(const Node& expression) const;

  void declare(std::string_view name, const Declared& declared, const Argument& initial, Storage storage);
  void forget_locals(std::size_t keep);
  const Local* find_local(const Node& name) const;
  // The thread's own variable that a write to this place changes; null for common memory.
  const Local* owner_of(const Node& place, bool through_pointer = false) const;
  // Varies if only some of the threads that are still in the function get here.
  Value control();
  // Varies if only some of the block's threads get here.
  Value reached();
  void add_to(Variable variable, Value value);

  const NativeCode& code_;
  DependenceGraph& graph_;
  std::unordered_set<const Node*> block_size_guards_;
  VariableValues values_;
  std::vector<Local> locals_;
  std::unordered_map<std::string_view, std::vector<std::size_t>> locals_by_name_;
  Call call_;
  Value branch_ = kUniform;   // The conditions around this point, those of callers included.
  Value callers_ = kUniform;  // Varies if some threads have left a caller.
  std::unordered_set<const Node*> entered_;
  std::vector<BarrierUse> barriers_;
  std::size_t depth_ = 0;
  std::size_t steps_ = 0;
  std::optional<int> cut_at_line_;
};

}  // namespace winnow::lint
