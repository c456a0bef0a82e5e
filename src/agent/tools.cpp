#include "agent/tools.hpp"

#include "base/names.hpp"
#include "llm/json_fields.hpp"

namespace winnow::agent {
namespace {

template <typename Request, typename Options>
auto request_fields(Request& request, Options& options) {
  return [&request, &options](const auto& field) {
    field("tool", request.tool);
    field("arguments", request.arguments);
    field("problem_name", request.problem.name);
    field("problem_source", request.problem.text);
    field("problem_folder", request.problem.folder);
    field("options", options);
    field("hide_speedup", request.hide_speedup);
    field("series", request.series);
  };
}

template <typename Result, typename Status>
auto result_fields(Result& result, Status& status) {
  return [&result, &status](const auto& field) {
    field("status", status);
    field("text", result.text);
    field("result", result.result);
    field("evaluation", result.evaluation);
    field("made_kernel", result.made_kernel);
  };
}

}  // namespace

Json to_json(const ToolRequest& request) {
  const Json options = judge::to_json(request.options);
  return llm::write_fields(request_fields(request, options));
}

Json to_json(const ToolResult& result) {
  const std::string status = base::name_of(result.status);
  return llm::write_fields(result_fields(result, status));
}

ToolRequest request_from_json(const Json& json) {
  ToolRequest request;
  Json options = Json::object();
  llm::read_fields(json, request_fields(request, options));
  request.options = judge::options_from_json(options);
  return request;
}

ToolResult result_from_json(const Json& json) {
  ToolResult result;
  std::string status;
  llm::read_fields(json, result_fields(result, status));
  const auto known = base::from_name<ToolStatus>(status);
  if (!known) throw base::UsageError("a tool's result cannot have the status '" + status + "'");
  result.status = *known;
  return result;
}

}  // namespace winnow::agent
