#include "mcp/tool_service.hpp"

#include "base/errors.hpp"
#include "service/catalogue.hpp"

namespace winnow::mcp {
namespace {

Json input_schema(const service::ToolDefinition& tool) {
  Json schema = tool.parameters();
  if (tool.takes_kernel()) {
    schema["properties"]["problem"] = {
        {"type", "string"},
        {"description",
         "The path of the reference: a Python file with Model, get_inputs and get_init_inputs. Or the name "
         "of a problem that comes with winnow, such as softmax."}};
  }
  if (tool.needs == service::Needs::KernelAndProblem) schema["required"].push_back("problem");
  return schema;
}

}  // namespace

ToolService::ToolService(service::Tools& tools, judge::Options options, base::Installation installation)
    : options_(std::move(options)), installation_(std::move(installation)), kernels_(tools) {}

Json ToolService::list() {
  Json tools = Json::array();
  for (const service::ToolDefinition& tool : service::catalogue()) {
    tools.push_back(
        {{"name", tool.name}, {"description", tool.description}, {"inputSchema", input_schema(tool)}});
  }
  return tools;
}

service::Answer ToolService::answer_to(const std::string& name, Json arguments,
                                       const judge::Progress& progress) {
  using service::ToolStatus;
  if (const auto mistake = service::argument_mistake(input_schema(*service::find_tool(name)), arguments)) {
    return {{ToolStatus::BadCall, *mistake}};
  }
  try {
    const auto path = base::optional_field<std::string>(arguments, "problem");
    arguments.erase("problem");
    service::ToolRequest request{.tool = name, .options = options_, .arguments = std::move(arguments)};
    if (path) request.problem = problem::load_problem(installation_, *path);
    request.series = request.problem.source.name;
    return kernels_.call(std::move(request), 0, progress);
  } catch (const base::UsageError& error) {
    return {{ToolStatus::BadCall, error.what()}};
  }
}

Json ToolService::call(const std::string& name, Json arguments, const judge::Progress& progress) {
  service::Answer answer = answer_to(name, std::move(arguments), progress);
  const Json text{{"type", "text"}, {"text", answer.text}};
  Json result{{"content", Json::array({text})}, {"isError", !answer.ok()}};
  if (answer.result.is_object()) {
    if (!answer.kernel_id.empty()) answer.result["kernel_id"] = answer.kernel_id;
    result["structuredContent"] = std::move(answer.result);
  }
  return result;
}

}  // namespace winnow::mcp
