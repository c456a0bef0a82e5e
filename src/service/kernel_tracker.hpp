#pragma once

#include <mutex>

#include "service/kernels.hpp"
#include "service/request.hpp"

namespace winnow::service {

struct Answer : ToolResult {
  std::string kernel_id;  // Of the kernel that the tool made, or else of the one that it was given.
};

// One model's use of the tools. It checks the arguments, gives each kernel an id, takes ids and edits in
// place of source, records verdicts, and tries again when the machine fails. Safe from many threads.
class KernelTracker {
 public:
  explicit KernelTracker(Tools& tools) : KernelTracker(tools, own_kernels_) {}
  // Keeps them in `kernels`, such as a run's.
  KernelTracker(Tools& tools, Kernels& kernels) : tools_(tools), kernels_(kernels) {}

  // The request's kernel comes from its arguments.
  Answer call(ToolRequest request, int turn, const judge::Progress& progress);

 private:
  void record(const ToolRequest& request, int turn, Answer& answer);

  Tools& tools_;
  Kernels own_kernels_;
  Kernels& kernels_;
  std::mutex mutex_;
};

}  // namespace winnow::service
