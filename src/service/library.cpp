#include "service/library.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"
#include "service/catalogue.hpp"

namespace winnow::service {
namespace {

Json parse_from_python(std::string_view text) {
  auto json = base::parse_json(text);
  if (!json) throw base::UsageError(json.error().message);
  return std::move(*json);
}

}  // namespace

std::shared_ptr<KernelTracker> Library::tracker_of(const std::string& series) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<KernelTracker>& found = trackers_[series];
  if (!found) found = std::make_shared<KernelTracker>(*tools_);
  return found;
}

std::string Library::call(std::string_view request_text, bool remember) {
  const ToolRequest request = request_from_json(parse_from_python(request_text));
  if (!remember) return base::dump_json(to_json(call_with_retries(*tools_, request, {})));

  const ToolDefinition* tool = find_tool(request.tool);
  const Answer answer = tracker_of(request.series)->call(request, 0, {});
  Json json = to_json(answer);
  json["kernel_id"] = answer.kernel_id.empty() ? Json() : Json(answer.kernel_id);
  json["dispensable"] = tool != nullptr && tool->dispensable;
  return base::dump_json(json);
}

void Library::forget(const std::string& series) {
  const std::scoped_lock lock(mutex_);
  trackers_.erase(series);
}

std::string check_options(const std::string& options) {
  judge::options_from_json(parse_from_python(options));
  return options;
}

std::string tool_schemas(const std::string& choice) {
  const std::vector<std::string_view> words = base::split(choice, ',');
  Json schemas = Json::array();
  for (const std::string& name : choose_tools({words.begin(), words.end()})) {
    const ToolDefinition& tool = *find_tool(name);
    schemas.push_back({{"name", name}, {"description", tool.description}, {"parameters", tool.parameters()}});
  }
  return base::dump_json(schemas);
}

}  // namespace winnow::service
