#include "sweep/plan.hpp"

#include <fmt/core.h>

#include "agent/briefing.hpp"
#include "sweep/keys.hpp"

namespace winnow::sweep {

void Plan::add_contestant(Contestant contestant) {
  agent::validate(contestant.settings);
  agent::check_prompts(contestant.settings);
  for (const Contestant& other : contestants)
    demand(other.name != contestant.name, "'" + other.name + "' is there twice; give each its own 'name'");
  contestants.push_back(std::move(contestant));
}

std::vector<Cell> Plan::cells() const {
  std::vector<Cell> all;
  for (std::size_t problem = 0; problem < problems.size(); ++problem) {
    for (int repeat = 1; repeat <= repeats; ++repeat) {
      for (std::size_t model = 0; model < contestants.size(); ++model)
        all.push_back({model, problem, repeat});
    }
  }
  return all;
}

std::string Plan::key_of(const Cell& cell) const {
  return fmt::format("{} | {} | {}", contestants[cell.contestant].name, problems[cell.problem].key,
                     cell.repeat);
}

agent::Settings Plan::settings_of(const Cell& cell) const {
  constexpr std::string_view kPlaceholder = "{problem}";
  const Problem& problem = problems[cell.problem];
  Json merged = agent::to_json(contestants[cell.contestant].settings);
  merged.merge_patch(problem.settings);
  merged.merge_patch(overruling);
  agent::Settings settings = agent::settings_from_json(merged);
  std::string& start = settings.agent.start_from;
  if (const std::size_t at = start.find(kPlaceholder); at != std::string::npos)
    start.replace(at, kPlaceholder.size(), problem.path.stem().string());
  return settings;
}

}  // namespace winnow::sweep
