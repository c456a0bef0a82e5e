#include "agent/new_run.hpp"

#include "agent/briefing.hpp"
#include "agent/kernels.hpp"
#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "llm/members.hpp"
#include "problem/source_file.hpp"

namespace winnow::agent {
namespace {

// A key of the run's settings. The path as given means nothing to a run that is resumed from elsewhere.
constexpr const char* kProblemFolder = "problem_folder";

std::optional<int> level_of_folder(const base::Path& folder) {
  constexpr std::string_view kPrefix = "level";
  const std::string name = folder.filename().string();
  const bool fits = name.starts_with(kPrefix) && name.size() > kPrefix.size() &&
                    name.size() < kPrefix.size() + 5 &&
                    name.find_first_not_of("0123456789", kPrefix.size()) == std::string::npos;
  return fits ? std::optional(std::stoi(name.substr(kPrefix.size()))) : std::nullopt;
}

std::string absolute_or_empty(const std::string& path) {
  return path.empty() ? path : std::filesystem::absolute(path).lexically_normal().string();
}

}  // namespace

Placement placement_of(const base::Path& problem) {
  const base::Path folder = base::Path(absolute_or_empty(problem)).parent_path();
  if (const auto level = level_of_folder(folder)) return {level};
  if (const auto level = level_of_folder(folder.parent_path())) return {level, folder.filename().string()};
  // PopcornBench keeps the models of its level 5 one folder deeper.
  if (const auto level = level_of_folder(folder.parent_path().parent_path());
      level && folder.filename() == "oracle")
    return {level, (folder.parent_path().filename() / "oracle").string()};
  return {};
}

base::Source problem_of(const store::Run& run) {
  return {run.problem_path, run.problem_source, llm::text_member(run.settings, kProblemFolder)};
}

void set_settings(store::Run& run, Settings settings) {
  validate(settings);
  check_prompts(settings);
  // The run may be resumed from another folder.
  settings.agent.prompts = absolute_or_empty(settings.agent.prompts);
  for (std::string& path : settings.judge.allow_read) path = absolute_or_empty(path);
  if (const auto spec = llm::parse_spec(settings.model.model); spec.provider == llm::Provider::Replay) {
    settings.model.model = "replay:" + absolute_or_empty(spec.name);
    run.scripted = true;
  }
  run.settings.update(to_json(settings));
  run.max_turns = settings.agent.turn_limit();
  run.precision = base::name_of(settings.judge.precision);
}

store::Run new_run(const base::Path& problem, Settings settings) {
  store::Run run;
  run.problem = problem.stem().string();
  run.problem_path = problem.string();
  base::Source source = problem::read_source(problem);
  run.problem_source = std::move(source.text);
  run.settings[kProblemFolder] = source.folder;
  const Placement placement = placement_of(problem);
  run.level = placement.level;
  run.variant = placement.variant;
  run.model = settings.model.model;
  run.started = base::utc_timestamp();
  if (!settings.agent.start_from.empty()) {
    const base::Source start = problem::read_source(settings.agent.start_from);
    if (base::trim(start.text).empty()) throw base::UsageError("--start-from: " + start.name + " is empty");
    remember_kernel(run.kernels, start.text, 0);
  }
  set_settings(run, std::move(settings));
  return run;
}

}  // namespace winnow::agent
