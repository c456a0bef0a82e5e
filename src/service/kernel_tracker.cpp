#include "service/kernel_tracker.hpp"

#include <fmt/core.h>

#include "service/catalogue.hpp"

namespace winnow::service {

Answer KernelTracker::call(ToolRequest request, int turn, const judge::Progress& progress) {
  const ToolDefinition* tool = find_tool(request.tool);
  if (tool == nullptr) return {{ToolStatus::BadCall, "there is no tool '" + request.tool + "'"}};
  if (const auto mistake = argument_mistake(tool->parameters(), request.arguments))
    return {{ToolStatus::BadCall, *mistake}};
  if (!tool->takes_kernel()) return {call_with_retries(tools_, request, progress)};

  std::unique_lock lock(mutex_);
  const auto code = kernel_from_arguments(request.arguments, kernels_, request.problem.entry);
  if (!code) return {{ToolStatus::BadCall, code.error().message}};
  const std::string id = remember_kernel(kernels_, *code, turn).id;
  lock.unlock();

  for (const char* name : {"kernel_code", "kernel_id", "edits"}) request.arguments.erase(name);
  request.kernel = {kNamelessKernel, *code};
  Answer answer{call_with_retries(tools_, request, progress), id};
  answer.text = id + ": " + answer.text;
  if (answer.evaluation && (answer.ok() || answer.status == ToolStatus::Failed))
    record(request, turn, answer);
  return answer;
}

void KernelTracker::record(const ToolRequest& request, int turn, Answer& answer) {
  const std::scoped_lock lock(mutex_);
  store::Kernel& kernel =
      remember_kernel(kernels_, answer.made_kernel.empty() ? request.kernel.text : answer.made_kernel, turn);
  if (!answer.made_kernel.empty()) {
    answer.kernel_id = kernel.id;
    answer.text += fmt::format("The fastest variant is {}.\n", kernel.id);
  }
  // A kernel that was wrong on some draws is not cleared by passing on the familiar ones.
  const auto earlier = stored_evaluation(kernel.evaluation);
  const bool known_wrong = earlier && earlier->verdict == judge::Verdict::Incorrect;
  if (!known_wrong || !answer.evaluation->correct() || request.tool == kSubmitKernel) {
    kernel.evaluation = judge::to_json(*answer.evaluation);
  } else {
    answer.text +=
        fmt::format("{} was wrong on other draws before, so it does not count as verified.\n", kernel.id);
  }
}

}  // namespace winnow::service
