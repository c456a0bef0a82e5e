#pragma once

#include <mutex>

#include "agent/kernels.hpp"
#include "agent/tools.hpp"

namespace winnow::agent {

struct Answer : ToolResult {
  std::string kernel_id;  // Of the kernel that the tool made, or else of the one that it was given.
};

// One model's use of the tools. It gives each kernel an id, takes ids and edits in place of source, records
// verdicts in `kernels`, and tries again when the machine fails. Safe from many threads.
class Session {
 public:
  Session(Tools& tools, Kernels& kernels) : tools_(tools), kernels_(kernels) {}

  Answer call(ToolRequest request, int turn, const judge::Progress& progress);

 private:
  void record(const std::string& tool, const std::string& code, int turn, Answer& answer);

  Tools& tools_;
  Kernels& kernels_;
  std::mutex mutex_;
};

// Calls a tool, and again a few times if the machine is at fault.
ToolResult call_with_retries(Tools& tools, const ToolRequest& request, const judge::Progress& progress);

}  // namespace winnow::agent
