#include "sweep/library.hpp"

#include <map>

#include "agent/catalogue.hpp"
#include "agent/session.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "sweep/tools.hpp"

namespace winnow::sweep {
namespace {

Json parse_from_python(std::string_view text) {
  auto json = base::parse_json(text);
  if (!json) throw base::UsageError(json.error().message);
  return std::move(*json);
}

struct Episode {
  explicit Episode(agent::Tools& tools) : session(tools, kernels) {}
  agent::Kernels kernels;
  agent::Session session;
};

}  // namespace

struct Library::State {
  std::unique_ptr<agent::Tools> tools;
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<Episode>> episodes;

  std::shared_ptr<Episode> episode(const std::string& series) {
    const std::scoped_lock lock(mutex);
    std::shared_ptr<Episode>& found = episodes[series];
    if (!found) found = std::make_shared<Episode>(*tools);
    return found;
  }
};

Library::Library(const base::Installation& installation, const std::string& hidden)
    : state_(new State{local_tools(installation, hidden)}) {}
Library::Library(Cluster cluster) : state_(new State{cluster_tools(std::move(cluster))}) {}
Library::~Library() = default;

std::string Library::call(std::string_view request_text, bool remember) {
  agent::ToolRequest request = agent::request_from_json(parse_from_python(request_text));
  if (!remember)
    return base::dump_json(agent::to_json(agent::call_with_retries(*state_->tools, request, {})));

  const agent::ToolDefinition* tool = agent::find_tool(request.tool);
  const std::shared_ptr<Episode> episode = state_->episode(request.series);
  const agent::Answer answer = episode->session.call(std::move(request), 0, {});
  Json json = agent::to_json(answer);
  json["kernel_id"] = answer.kernel_id.empty() ? Json() : Json(answer.kernel_id);
  json["dispensable"] = tool != nullptr && tool->dispensable;
  return base::dump_json(json);
}

void Library::forget(const std::string& series) {
  const std::scoped_lock lock(state_->mutex);
  state_->episodes.erase(series);
}

void check_options(std::string_view options) { judge::options_from_json(parse_from_python(options)); }

std::string tool_schemas(const std::string& choice) {
  const std::vector<std::string_view> words = base::split(choice, ',');
  Json schemas = Json::array();
  for (const std::string& name : agent::choose_tools({words.begin(), words.end()})) {
    const llm::ToolSpec spec = agent::find_tool(name)->spec();
    schemas.push_back(
        {{"name", spec.name}, {"description", spec.description}, {"parameters", spec.parameters}});
  }
  return base::dump_json(schemas);
}

}  // namespace winnow::sweep
