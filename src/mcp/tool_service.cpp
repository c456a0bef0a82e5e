#include "mcp/tool_service.hpp"

#include "base/errors.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "problem/suite.hpp"

namespace winnow::mcp {

using service::Caller;
using service::Needs;
using service::ToolStatus;

namespace {

const char* const kProblemWithoutFiles = R"({
  "problem": {"type": "string", "description": "The name of a problem that comes with winnow, such as softmax."},
  "problem_code": {"type": "string", "description": "In place of problem: a whole Python file with Model, get_inputs and get_init_inputs."}})";

bool needs_a_problem(const service::ToolDefinition& tool) {
  return tool.needs == Needs::Problem || tool.needs == Needs::KernelAndProblem;
}

// Whatever files there are.
problem::Problem shipped_problem(const base::Installation& installation, const std::string& name) {
  std::vector<std::string> names;
  for (const base::Path& file : problem::shipped_problems(installation)) {
    if (file.stem() == name)
      return problem::make_problem(name + ".py", problem::read_problem(file).source.text);
    names.push_back(file.stem());
  }
  throw base::UsageError(
      "a client names no file of the server's: give the problem's text as problem_code, or one of {}",
      base::join(names, ", "));
}

}  // namespace

ToolService::ToolService(service::Tools& tools, store::Store& store, Defaults defaults,
                         base::Installation installation)
    : defaults_(std::move(defaults)),
      installation_(std::move(installation)),
      store_(store),
      record_(store, tools, {.author = "mcp"}),
      kernels_(tools, record_, defaults_.caller) {}

Json ToolService::input_schema(const service::ToolDefinition& tool) const {
  Json schema = tool.parameters(caller());
  if (tool.needs == Needs::Nothing && tool.look == nullptr) return schema;
  if (caller() == Caller::Confined) {
    schema["properties"].update(Json::parse(kProblemWithoutFiles));
    return schema;
  }
  schema["properties"]["problem"] = {
      {"type", "string"},
      {"description",
       !defaults_.problem.empty()
           ? "Leave it out, for the workspace's own problem."
           : "The path of the reference: a Python file with Model, get_inputs and "
             "get_init_inputs. Or the name of a problem that comes with winnow, such as softmax."}};
  if (needs_a_problem(tool) && defaults_.problem.empty()) schema["required"].push_back("problem");
  return schema;
}

Json ToolService::list() const {
  Json tools = Json::array();
  for (const service::ToolDefinition& tool : service::catalogue()) {
    if (!tool.is_for(caller()) || (tool.writes_files && defaults_.is_remote)) continue;
    tools.push_back(
        {{"name", tool.name}, {"description", tool.description}, {"inputSchema", input_schema(tool)}});
  }
  return tools;
}

problem::Problem ToolService::take_problem(const service::ToolDefinition& tool, Json& arguments) const {
  const auto named = base::optional_field<std::string>(arguments, "problem");
  const std::string code = arguments.value("problem_code", "");
  arguments.erase("problem");
  arguments.erase("problem_code");
  if (caller() == Caller::User) {
    if (!named && defaults_.problem.empty()) return {};
    return problem::load_problem(installation_, named.value_or(defaults_.problem));
  }
  const std::string name = named.value_or("");
  if (name.empty() == code.empty() && (!name.empty() || needs_a_problem(tool)))
    throw base::UsageError("give either problem or problem_code");
  if (!name.empty()) return shipped_problem(installation_, name);
  return code.empty() ? problem::Problem() : problem::make_problem("problem.py", code);
}

service::Answer ToolService::answer_to(const std::string& name, Json arguments,
                                       const judge::Progress& progress) {
  const service::ToolDefinition& tool = *service::find_tool(name);
  if (const auto mistake = service::argument_mistake(input_schema(tool), arguments)) {
    return {{ToolStatus::BadCall, *mistake}};
  }
  try {
    problem::Problem problem = take_problem(tool, arguments);
    if (name == service::kDescribeProblem && !defaults_.backend.empty())
      arguments.emplace("backend", defaults_.backend);
    service::ToolRequest request{.tool = name,
                                 .problem = std::move(problem),
                                 .options = defaults_.options,
                                 .arguments = std::move(arguments)};
    request.stores.push_back(std::filesystem::absolute(store_.directory()));
    const base::Source& source = request.problem.source;
    request.series = caller() == Caller::User ? source.name : base::sha256_hex(source.text);
    return kernels_.call(std::move(request), 0, progress);
  } catch (const base::UsageError& error) {
    return {{ToolStatus::BadCall, error.what()}};
  } catch (const base::MachineError& error) {
    return {{ToolStatus::MachineFault, error.what()}};
  }
}

// Some agents show their model only the text, and others only the structured form.
Json ToolService::call(const std::string& name, Json arguments, const judge::Progress& progress) {
  const service::Answer answer = answer_to(name, std::move(arguments), progress);
  const Json text{{"type", "text"}, {"text", answer.text}};
  Json result{{"content", Json::array({text})}, {"isError", !answer.ok()}};
  if (answer.result.is_object()) result["structuredContent"] = answer.whole_result();
  return result;
}

}  // namespace winnow::mcp
