#include "cli/tool_client.hpp"

#include "base/errors.hpp"
#include "cli/server.hpp"

namespace winnow::cli {

using service::ToolStatus;

service::ToolResult ToolClient::call(const service::ToolRequest& request, const judge::Progress& progress) {
  judge::validate(request.options);
  if (remote_) return remote_->call(request, progress);
  auto result = toolbox_ ? std::nullopt : ask_server(installation_, request, progress);
  if (result) return std::move(*result);
  if (!toolbox_) toolbox_.emplace(installation_, settings_);
  return toolbox_->call(request, progress);
}

service::ToolResult ToolClient::demand(const service::ToolRequest& request, const judge::Progress& progress) {
  service::ToolResult result = call(request, progress);
  if (result.status == ToolStatus::BadCall) throw base::UsageError(result.text);
  if (result.result.is_null()) throw base::MachineError(result.text);
  return result;
}

int exit_status(const service::ToolResult& result) {
  if (result.ok()) return kDone;
  if (result.status == ToolStatus::Failed) return kRejected;
  return result.status == ToolStatus::MachineFault ? kMachineFailed : kBadUsage;
}

int print_answer(const Context& context, const service::Answer& answer) {
  context.print(answer.whole_result(), answer.text);
  return answer.interrupted ? kInterrupted : exit_status(answer);
}

}  // namespace winnow::cli
