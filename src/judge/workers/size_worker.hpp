#pragma once

#include "judge/workers/worker_pool.hpp"

namespace winnow::judge {

// Asks a trusted worker about a problem's text. That worker uses no GPU, and serves one problem after
// another, because PyTorch takes seconds to import its meta kernels. Safe from many threads. Throws
// MachineError.
class SizeWorker {
 public:
  explicit SizeWorker(WorkerPool& workers) : workers_(workers) {}

  // Throws UsageError for a bad setting.
  protocol::Rewritten rewrite(const problem::Problem& problem, const std::vector<std::string>& settings);
  // `original` is the problem before it was rewritten, if it was.
  protocol::Footprint footprint(const problem::Problem& problem, Mode mode,
                                const problem::Problem* original = nullptr);
  // True if a file that some problem has read has changed. Its next answers are then a new worker's.
  bool refresh();

 private:
  // Nothing if the worker was lost over it.
  template <typename Request>
  std::optional<typename Request::Reply> try_ask(const Request& request, const std::string& text);
  std::unique_ptr<WorkerLink> take_worker(std::shared_ptr<base::WatchedFiles>& files,
                                          const std::string& text);

  WorkerPool& workers_;
  std::mutex mutex_;
  std::unique_ptr<WorkerLink> idle_;
  std::string idle_text_;  // Of the problem that it has run. A stranger's shares no worker with another.
  std::shared_ptr<base::WatchedFiles> files_;
};

}  // namespace winnow::judge
