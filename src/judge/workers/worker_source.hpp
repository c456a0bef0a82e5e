#pragma once

#include <memory>

#include "judge/workers/link.hpp"

namespace winnow::judge {

// Where workers come from. The tests have a fake. Safe from many threads. Throws MachineError.
class WorkerSource {
 public:
  virtual ~WorkerSource() = default;
  // As worker::Parent::facts().
  virtual Json facts() = 0;
  virtual std::unique_ptr<WorkerLink> fork(std::size_t ranks) = 0;
  // Of the device that --device names.
  virtual device::Specs specs(const std::string& device, int ranks) const;
  // As worker::Parent::preload_triton().
  virtual void preload_triton() {}
  // Starts afresh if the code that workers are born with has changed on disk. Gives how often it has done so.
  virtual int refresh() { return 0; }
};

// Real processes, forked from one that has imported PyTorch and is replaced if it dies. It returns at once,
// and leaves any failure to the first use.
std::unique_ptr<WorkerSource> preloaded_workers(const base::Installation& installation,
                                                const worker::Wrapper& tool = {});

}  // namespace winnow::judge
