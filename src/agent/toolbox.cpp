#include "agent/toolbox.hpp"

#include "agent/catalogue.hpp"
#include "agent/kernels.hpp"
#include "agent/tool_functions.hpp"
#include "base/errors.hpp"

namespace winnow::agent {

Toolbox::Toolbox(judge::Judge& judge) : judge_(judge), memory_(std::make_unique<ToolMemory>()) {}
Toolbox::~Toolbox() = default;

ToolResult Toolbox::call(const ToolRequest& request, const judge::Progress& progress) {
  auto run = describe_problem;
  base::Source kernel{"candidate.py"};
  if (request.tool != kDescribeProblem) {
    const ToolDefinition* tool = find_tool(request.tool);
    if (tool == nullptr) return {ToolStatus::BadCall, "there is no tool '" + request.tool + "'"};
    if (auto mistake = argument_mistake(tool->spec().parameters, request.arguments)) {
      return {ToolStatus::BadCall, *mistake};
    }
    if (tool->takes_kernel()) {
      auto code = kernel_from_arguments(request.arguments, {});
      if (!code) return {ToolStatus::BadCall, code.error().message};
      kernel.text = std::move(*code);
    }
    run = tool->run;
  }
  try {
    return run({judge_, *memory_, request, kernel, progress});
  } catch (const base::MachineError& error) {
    return {ToolStatus::MachineFault, error.what()};
  } catch (const std::system_error& error) {
    return {ToolStatus::MachineFault, error.what()};
  }
}

}  // namespace winnow::agent
