#include "agent/run_tools.hpp"

#include <fmt/core.h>

#include "agent/new_run.hpp"

namespace winnow::agent {

RunTools::RunTools(store::Run& run, Tools& tools, Observer& observer)
    : run_(run), tools_(tools), observer_(observer), session_(tools, run.kernels) {}

ToolRequest RunTools::request(const std::string& tool, Json arguments) const {
  const Settings settings = settings_from_json(run_.settings);
  return {tool,           std::move(arguments),        problem_of(run_),
          settings.judge, settings.agent.hide_speedup, fmt::format("run {} of {}", run_.id, run_.started)};
}

judge::Progress RunTools::progress_of(const std::string& tool) const {
  observer_.stage(tool);
  return [this, tool](std::string_view stage) { observer_.stage(fmt::format("{}: {}", tool, stage)); };
}

Answer RunTools::call(const std::string& tool, Json arguments) {
  const int turn = std::max(0, static_cast<int>(run_.turns.size()) - 1);
  return session_.call(request(tool, std::move(arguments)), turn, progress_of(tool));
}

ToolResult RunTools::ask(const ToolRequest& request) const {
  return call_with_retries(tools_, request, progress_of(request.tool));
}

}  // namespace winnow::agent
