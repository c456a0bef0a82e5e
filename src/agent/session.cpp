#include "agent/session.hpp"

#include <fmt/core.h>

#include "agent/catalogue.hpp"
#include "base/cancel.hpp"

namespace winnow::agent {
namespace {

Answer bad_call(const std::string& message) { return {{ToolStatus::BadCall, message}}; }

}  // namespace

ToolResult call_with_retries(Tools& tools, const ToolRequest& request, const judge::Progress& progress) {
  constexpr int kAttempts = 3;
  constexpr double kPauseSeconds = 0.2;
  for (int attempt = 1;; ++attempt) {
    ToolResult result = tools.call(request, progress);
    if (result.status != ToolStatus::MachineFault) return result;
    base::throw_if_cancelled();  // Ctrl-C reaches workers too, and their death is no fault of the machine.
    if (attempt == kAttempts) return result;
    base::sleep_for(kPauseSeconds * attempt);
  }
}

Answer Session::call(ToolRequest request, int turn, const judge::Progress& progress) {
  const ToolDefinition* tool = find_tool(request.tool);
  if (tool == nullptr) return bad_call("there is no tool '" + request.tool + "'");
  if (const auto mistake = argument_mistake(tool->spec().parameters, request.arguments))
    return bad_call(*mistake);
  if (!tool->takes_kernel()) return {call_with_retries(tools_, request, progress)};

  std::unique_lock lock(mutex_);
  const auto code = kernel_from_arguments(request.arguments, kernels_);
  if (!code) return bad_call(code.error().message);
  const std::string id = remember_kernel(kernels_, *code, turn).id;
  lock.unlock();

  request.arguments.erase("kernel_id");
  request.arguments.erase("edits");
  request.arguments["kernel_code"] = *code;
  Answer answer{call_with_retries(tools_, request, progress), id};
  answer.text = id + ": " + answer.text;
  record(request.tool, *code, turn, answer);
  return answer;
}

void Session::record(const std::string& tool, const std::string& code, int turn, Answer& answer) {
  if (answer.evaluation.is_null() || (!answer.ok() && answer.status != ToolStatus::Failed)) return;
  const std::scoped_lock lock(mutex_);
  store::Kernel& kernel =
      remember_kernel(kernels_, answer.made_kernel.empty() ? code : answer.made_kernel, turn);
  if (!answer.made_kernel.empty()) {
    answer.kernel_id = kernel.id;
    answer.text += fmt::format("The fastest variant is {}.\n", kernel.id);
  }
  // A kernel that was wrong on some draws is not cleared by passing on the familiar ones.
  const bool known_wrong = !kernel.evaluation.is_null() && kernel.evaluation["verdict"] == "incorrect";
  if (!known_wrong || !is_correct(answer.evaluation) || tool == kSubmitKernel) {
    kernel.evaluation = answer.evaluation;
  } else {
    answer.text +=
        fmt::format("{} was wrong on other draws before, so it does not count as verified.\n", kernel.id);
  }
}

}  // namespace winnow::agent
