#pragma once

#include <list>
#include <thread>

#include "judge/warm/warm_problem.hpp"

namespace winnow::judge {

// Keeps the problems that were used last. A thread holds their idle workers to a tenth of each device's
// memory, and gives them all up when anyone runs short. Safe from many threads.
class WarmProblems {
 public:
  WarmProblems(WorkerPool& workers, CandidatePool& candidates);

  Sizer& sizer() { return sizer_; }
  // With the problem as --set and --fit leave it. Throws Failure and UsageError.
  std::shared_ptr<WarmProblem> open(const problem::Problem& problem, const Options& options);

 private:
  using Recent = std::vector<std::shared_ptr<WarmProblem>>;  // The latest first.

  void watch_memory(const std::stop_token& stop);
  void limit_idle_memory(const Recent& on_one_device);

  WorkerPool& workers_;
  CandidatePool& candidates_;
  Sizer sizer_;
  std::mutex mutex_;
  std::list<std::pair<std::string, std::shared_ptr<WarmProblem>>> recent_;
  std::jthread watcher_;
};

}  // namespace winnow::judge
