#include "lint/dependence.hpp"

namespace winnow::lint {

Value DependenceGraph::make(std::initializer_list<Value> inputs) {
  const Value value = users_.size();
  users_.emplace_back();
  for (const Value input : inputs) add_input(value, input);
  return value;
}

Value DependenceGraph::either(Value first, Value second) {
  if (first == kUniform || first == second) return second;
  return second == kUniform ? first : make({first, second});
}

Value DependenceGraph::make_fork(Value input, Fork fork) {
  if (input == kUniform) return kUniform;
  const Value value = make({input});
  forks_.emplace(value, fork);
  return value;
}

void DependenceGraph::add_input(Value value, Value input) {
  if (input != kUniform) users_[input].push_back(value);
}

std::vector<std::optional<Fork>> DependenceGraph::find_causes() const {
  std::vector<std::optional<Fork>> causes(users_.size());
  std::vector<bool> varies(users_.size());
  std::vector<Value> queue{kPerThread};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const Value input = queue[next];
    for (const Value user : users_[input]) {
      if (varies[user]) continue;
      varies[user] = true;
      const auto fork = forks_.find(user);
      causes[user] = fork == forks_.end() ? causes[input] : fork->second;
      queue.push_back(user);
    }
  }
  return causes;
}

VariableValues::Variable VariableValues::declare(Value value) {
  states_.push_back({value, regions_.size()});
  return states_.size() - 1;
}

// Inside a loop, a variable starts out with whatever an earlier round may have left in it.
void VariableValues::make_known(Variable variable) {
  for (State& state = states_[variable]; state.known_in < regions_.size(); ++state.known_in) {
    ++steps_;
    Region& region = regions_[state.known_in];
    const Value merged = graph_.make({state.value});
    region.positions.emplace(variable, region.uses.size());
    region.uses.push_back({variable, state.value, merged});
    if (region.repeats) state.value = merged;
  }
}

Value VariableValues::read(Variable variable) {
  make_known(variable);
  return states_[variable].value;
}

void VariableValues::write(Variable variable, Value value) {
  make_known(variable);
  states_[variable].value = value;
  if (regions_.empty()) return;
  Region& region = regions_.back();
  const auto position = region.positions.find(variable);
  if (position == region.positions.end()) return;
  Use& use = region.uses[position->second];
  graph_.add_input(use.merged, value);
  use.written = true;
}

void VariableValues::enter_region(bool repeats) { regions_.push_back({.repeats = repeats}); }

void VariableValues::restart_region() {
  for (const Use& use : regions_.back().uses) states_[use.variable].value = use.before;
}

void VariableValues::leave_region() {
  const std::vector<Use> uses = std::move(regions_.back().uses);
  regions_.pop_back();
  for (const Use& use : uses) {
    states_[use.variable] = {use.before, regions_.size()};
    if (use.written) write(use.variable, use.merged);
  }
}

}  // namespace winnow::lint
