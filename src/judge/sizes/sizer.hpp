#pragma once

#include "judge/sizes/memory_model.hpp"
#include "judge/workers/size_worker.hpp"

namespace winnow::judge {

struct SizedProblem {
  problem::Problem problem;
  std::vector<SizeChange> changes;
  std::vector<std::string> settings = {};  // What --set alone would need to give this.
};

// Applies --set and --fit to a problem's text. Safe from many threads. Throws Failure and UsageError.
class Sizer {
 public:
  explicit Sizer(WorkerPool& workers) : workers_(workers), worker_(workers) {}

  SizedProblem apply(problem::Problem problem, const Options& options);
  SizedProblem with(problem::Problem problem, std::vector<std::string> settings);
  SizeWorker& worker() { return worker_; }
  MemoryModel memory_model(const Options& options);

 private:
  SizedProblem fitted(const problem::Problem& problem, const Options& options);
  void refuse_the_hopeless(const problem::Problem& problem, const Options& options);

  WorkerPool& workers_;
  SizeWorker worker_;
  std::mutex mutex_;
  std::map<std::string, SizedProblem> known_;
};

}  // namespace winnow::judge
