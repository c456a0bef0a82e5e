#include "sweep/config.hpp"

#include <fmt/core.h>

#include "agent/briefing.hpp"
#include "sweep/keys.hpp"

namespace winnow::sweep {

void Config::add_model(SweepModel sweep_model) {
  agent::validate(sweep_model.settings);
  agent::check_prompts(sweep_model.settings);
  for (const SweepModel& other : models)
    demand(other.name != sweep_model.name, "'" + other.name + "' is there twice; give each its own 'name'");
  models.push_back(std::move(sweep_model));
}

std::vector<Cell> Config::cells() const {
  std::vector<Cell> all;
  for (std::size_t problem = 0; problem < problems.size(); ++problem) {
    for (int repeat = 1; repeat <= repeats; ++repeat) {
      for (std::size_t model = 0; model < models.size(); ++model) all.push_back({model, problem, repeat});
    }
  }
  return all;
}

std::string Config::key_of(const Cell& cell) const {
  return fmt::format("{} | {} | {}", models[cell.model].name, problems[cell.problem].key, cell.repeat);
}

agent::Settings Config::settings_of(const Cell& cell) const {
  constexpr std::string_view kPlaceholder = "{problem}";
  const SweepProblem& problem = problems[cell.problem];
  Json merged = agent::to_json(models[cell.model].settings);
  merged.merge_patch(problem.settings);
  merged.merge_patch(overruling);
  agent::Settings settings = agent::settings_from_json(merged);
  std::string& start = settings.agent.start_from;
  if (const std::size_t at = start.find(kPlaceholder); at != std::string::npos)
    start.replace(at, kPlaceholder.size(), problem.path.stem().string());
  return settings;
}

}  // namespace winnow::sweep
