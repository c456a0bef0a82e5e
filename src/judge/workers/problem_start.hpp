// Starts a worker that runs only the problem: the reference, or the one that sizes problems.
#pragma once

#include "judge/workers/worker_pool.hpp"

namespace winnow::judge {

// The longest that a problem may take to load. The user's own may download weights.
double load_seconds(const WorkerPool& workers);

// As start_trusted(), unless the pool has a confinement. Then the worker is sandboxed and may read `readable`
// too, gets none of this process's variables, and is not believed about what it reads. Throws MachineError.
base::Result<protocol::Started, Trouble> start_for_problem(WorkerPool& workers, WorkerLink& link,
                                                           const device::Specs& device,
                                                           const base::Deadline& deadline,
                                                           const std::shared_ptr<base::WatchedFiles>& files,
                                                           const std::vector<std::string>& readable = {});

}  // namespace winnow::judge
