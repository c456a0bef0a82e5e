#pragma once

#include "cli/remote_option.hpp"
#include "service/shelf.hpp"
#include "service/toolbox.hpp"

namespace winnow::cli {

// Calls tools on the server that --remote names, or else in `winnow serve` if that runs, or else in a toolbox
// of its own, which stays warm between them.
class ToolClient final : public service::Tools {
 public:
  explicit ToolClient(const Context& context, judge::JudgeSettings settings = {.spare_worker = false})
      : installation_(context.installation), settings_(std::move(settings)) {}

  void declare_remote(Arguments& arguments) { remote_option_.declare(arguments); }
  // Before the first call. See RemoteOption::connect().
  void connect(judge::Options& options) { remote_ = remote_option_.connect(options.device); }

  service::ToolResult call(const service::ToolRequest& request, const judge::Progress& progress) override;
  // Throws UsageError or MachineError if the tool comes to no result.
  service::ToolResult demand(const service::ToolRequest& request,
                             const judge::Progress& progress = Context::stage);

 private:
  const base::Installation& installation_;
  judge::JudgeSettings settings_;
  std::optional<service::Toolbox> toolbox_;
  RemoteOption remote_option_;
  std::unique_ptr<service::RemoteTools> remote_;
};

int exit_status(const service::ToolResult& result);

// Prints the answer and gives its exit status.
int print_answer(const Context& context, const service::Answer& answer);

}  // namespace winnow::cli
