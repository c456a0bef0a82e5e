// Which values may differ between the threads of a block. Every assignment makes a new value in a graph, and
// one search from the thread-dependent sources answers for all of them, so loops need no iteration.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <unordered_map>
#include <vector>

namespace winnow::lint {

using Value = std::size_t;
inline constexpr Value kUniform = 0;
inline constexpr Value kPerThread = 1;

// A place where the threads of a block may part.
struct Fork {
  enum class Kind { Branch, Loop, Return, Jump };
  Kind kind = Kind::Branch;
  int line = 0;
};

class DependenceGraph {
 public:
  // A value that varies if any input does. More inputs can be added later.
  Value make(std::initializer_list<Value> inputs);
  // The same, but final, so that it may be an existing value.
  Value either(Value first, Value second);
  Value make_fork(Value input, Fork fork);
  void add_input(Value value, Value input);

  // For each value that varies because of a fork, the last fork on its shortest way from a source.
  std::vector<std::optional<Fork>> find_causes() const;

 private:
  std::vector<std::vector<Value>> users_{2};
  std::unordered_map<Value, Fork> forks_;
};

// The present value of each variable, while code is read from the top.
class VariableValues {
 public:
  using Variable = std::size_t;
  explicit VariableValues(DependenceGraph& graph) : graph_(graph) {}

  Variable declare(Value value);
  Value read(Variable variable);
  void write(Variable variable, Value value);

  // Code that may not run, or with `repeats` may run again. After it, a variable holds any value that it held
  // before or inside.
  void enter_region(bool repeats);
  // Starts the `else` side.
  void restart_region();
  void leave_region();

  // Grows with the work done.
  std::size_t steps() const { return steps_; }

 private:
  struct State {
    Value value;
    std::size_t known_in;  // How many of the open regions know of the variable, or began before it.
  };
  struct Use {
    Variable variable;
    Value before;
    Value merged;
    bool written = false;
  };
  struct Region {
    bool repeats;
    std::vector<Use> uses;
    std::unordered_map<Variable, std::size_t> positions;
  };

  void make_known(Variable variable);

  DependenceGraph& graph_;
  std::vector<State> states_;
  std::vector<Region> regions_;
  std::size_t steps_ = 0;
};

}  // namespace winnow::lint
