#include "service/toolbox.hpp"

#include "base/errors.hpp"
#include "base/waiting.hpp"
#include "service/catalogue.hpp"

namespace winnow::service {

ToolResult Toolbox::call(const ToolRequest& request, const judge::Progress& progress) {
  const ToolDefinition* tool = find_tool(request.tool, all_tools());
  if (tool == nullptr || tool->run == nullptr)
    return {ToolStatus::BadCall, "there is no tool '" + request.tool + "'"};
  judge::validate(request.options);
  ToolRequest guarded = request;
  guarded.options = options_to_judge(request);
  const base::WaitListener listener(progress);
  try {
    return tool->run(state_, guarded, progress);
  } catch (const base::MachineError& error) {
    return {ToolStatus::MachineFault, error.what()};
  } catch (const std::system_error& error) {
    return {ToolStatus::MachineFault, error.what()};
  }
}

}  // namespace winnow::service
