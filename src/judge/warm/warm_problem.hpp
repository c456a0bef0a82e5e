#pragma once

#include <deque>

#include "device/long_measurement.hpp"
#include "judge/loaded_candidate.hpp"
#include "judge/plan/draw_plan.hpp"
#include "judge/plan/stood_uses.hpp"
#include "judge/sizes/sizer.hpp"

namespace winnow::judge {

// All that is kept for one problem on one device: the reference worker with its draws, and the opponents.
// Safe from many threads. Throws Failure.
class WarmProblem : public std::enable_shared_from_this<WarmProblem> {
 public:
  WarmProblem(WorkerPool& workers, CandidatePool& candidates, SizedProblem problem,
              const ProblemOptions& options, const base::Path& working_folder, std::uint64_t secret_seed);

  // Whether a cold judge in that folder might come to other draws, outputs or faults.
  bool outdated(const base::Path& working_folder) const {
    return discarded_ || files_->outdated(working_folder);
  }
  // After a failure that may have left its workers with half of something. Those who use it may go on.
  void discard() { discarded_ = true; }
  // No other has the same.
  std::uint64_t identity() const { return identity_; }

  ReferenceWorker& reference() { return reference_; }
  StoodUses& stood_uses() { return stood_uses_; }
  const device::Specs& device() const { return reference_.device(); }
  const std::vector<SizeChange>& sizes() const { return sizes_; }
  std::uint64_t seed(const DrawOptions& options) const { return options.seed.value_or(secret_seed_); }

  // In the mode that `training`, or else the options, or else the problem ask for.
  std::shared_ptr<const DrawPlan> plan(const Options& options, std::optional<bool> training = {});

  // Waits for a place on the device, starts a worker, and imports the candidate there.
  LoadedCandidate load(const base::Source& candidate, const Options& options, const Purpose& purpose = {});

  // Starts those that the options ask for, with the plan's weights. They last while a candidate is loaded.
  void prepare_opponents(const Options& options, const DrawPlan& plan);

  // The opponents and the device, for one thread alone.
  struct Arena {
    std::unique_ptr<device::LongMeasurement> device;
    std::unique_lock<std::timed_mutex> lock;
    std::vector<Opponent> opponents;
  };
  // `patience` is as for DeviceLock.
  Arena enter_arena(const LoadedCandidate& candidate, const DrawPlan& plan, double patience = HUGE_VAL);
  // Has each of them make its first call, which may compile for long and needs no quiet device. Gives the
  // peak memory of a call of the first.
  std::uint64_t warm_opponents(const Options& options, const DrawPlan& plan);

  struct Idle {
    std::uint64_t bytes = 0;  // What its workers hold of the device's memory.
    double seconds = 0;
    bool awaited = false;   // A candidate waits for a place, and will need them.
    bool compiled = false;  // One of them is a compiled baseline.
  };
  // Nothing while it is in use, or has no workers.
  std::optional<Idle> idle();
  // These do nothing while it is in use. The first drops draws, and the second ends the workers.
  void trim(std::uint64_t bytes);
  void release();

 private:
  std::vector<Opponent> start_opponents(const Options& options, const DrawPlan& plan);  // Under their mutex.
  // Keeps the workers while it lives.
  std::shared_ptr<void> use();
  // Nothing if somebody uses it.
  std::optional<std::array<std::unique_lock<std::timed_mutex>, 2>> lock_if_idle();

  WorkerPool& workers_;
  CandidatePool& candidates_;
  const ProblemOptions options_;
  const std::shared_ptr<base::WatchedFiles> files_;
  const std::uint64_t identity_;
  std::atomic<bool> discarded_ = false;
  ReferenceWorker reference_;
  const std::vector<SizeChange> sizes_;
  const std::uint64_t secret_seed_;
  StoodUses stood_uses_;
  std::atomic<int> users_ = 0;
  std::atomic<int> waiting_ = 0;
  std::uint64_t bare_bytes_ = 0;  // What the reference held when it last had no draw to drop.
  std::atomic<base::Stopwatch> since_use_;
  std::atomic<std::uint64_t> idle_bytes_ = 0;  // Idle workers do not change, so they are measured once.

  // Their holders may be waiting for the device, so one that holds the device must not wait for them.
  std::timed_mutex plans_mutex_;
  std::timed_mutex opponents_mutex_;
  std::deque<std::pair<std::string, std::shared_ptr<const DrawPlan>>> plans_;
  std::map<std::string, std::unique_ptr<SandboxedModel>> opponents_;
  std::map<std::string, std::uint64_t> peak_bytes_;  // By the opponent, the mode and the timed inputs.
};

}  // namespace winnow::judge
