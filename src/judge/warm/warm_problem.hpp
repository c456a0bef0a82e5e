#pragma once

#include <deque>
#include <list>
#include <memory>
#include <mutex>

#include "judge/sizes/sizer.hpp"
#include "judge/stages/timing.hpp"

namespace winnow::judge {

// All that is kept warm for one problem on one device: the reference worker with its draws, and the
// opponents. Safe from many threads. Throws Failure.
class WarmProblem {
 public:
  WarmProblem(WorkerPool& workers, SizedProblem problem, const device::Specs& device, const Options& options);

  ReferenceWorker& reference() { return reference_; }
  const std::vector<SizeChange>& sizes() const { return sizes_; }
  std::uint64_t seed(const Options& options) const { return options.seed.value_or(secret_seed_); }
  // The options to start a sandboxed worker with: it may also read the problem's data and downloads.
  Options with_problem_files(Options options);
  // In the mode that the options or else the problem ask for.
  std::shared_ptr<const DrawPlan> plan(const Options& options);
  std::shared_ptr<const DrawPlan> plan(const Options& options, bool training);

  // Starts the opponents that the options ask for, with the plan's weights. Use them only while holding the
  // device for measuring, which also keeps other threads away from them.
  std::vector<Opponent> opponents(const Options& options, const DrawPlan& plan);
  // Of the first opponent. The same holds.
  std::uint64_t reference_peak_bytes(const Options& options, const DrawPlan& plan);

  // An estimate, with the workers' own CUDA contexts.
  std::uint64_t bytes() const;

 private:
  WorkerPool& workers_;
  ReferenceWorker reference_;
  std::vector<SizeChange> sizes_;
  std::uint64_t secret_seed_;
  std::mutex mutex_;  // Taken after the device lock, never before.
  std::deque<std::pair<std::string, std::shared_ptr<const DrawPlan>>> plans_;
  std::map<std::string, std::unique_ptr<SandboxedModel>> opponents_;
  std::map<std::string, std::uint64_t> reference_peak_bytes_;  // By the mode and the timed inputs.
};

// Keeps the sessions that were used last, within a share of each device's memory. Safe from many threads.
class WarmProblems {
 public:
  explicit WarmProblems(WorkerPool& workers) : workers_(workers), sizer_(workers) {}
  Sizer& sizer() { return sizer_; }
  // The session has the problem as --set and --fit leave it. Throws Failure.
  std::shared_ptr<WarmProblem> open(const base::Source& problem, const Options& options);

 private:
  WorkerPool& workers_;
  Sizer sizer_;
  std::mutex mutex_;
  std::list<std::pair<std::string, std::shared_ptr<WarmProblem>>> recent_;
};

}  // namespace winnow::judge
