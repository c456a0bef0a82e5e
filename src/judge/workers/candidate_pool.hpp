#pragma once

#include <atomic>
#include <future>
#include <stop_token>

#include "device/places.hpp"
#include "judge/workers/sandboxed_worker.hpp"

namespace winnow::judge {

// Starts the candidates' workers, and limits how many are alive at once. Safe from many threads.
class CandidatePool {
 public:
  explicit CandidatePool(WorkerPool& workers) : workers_(workers) {}
  ~CandidatePool() { closing_.request_stop(); }

  device::Places& places(const device::Specs& device) { return slot(device).candidates; }
  std::atomic<int>& tunings(const device::Specs& device) { return slot(device).tunings; }
  // These throw Failure. The first takes the spare, if that has the same policy.
  std::shared_ptr<SandboxedWorker> take(const device::Specs& device, const sandbox::Policy& policy);
  std::shared_ptr<SandboxedWorker> start(WorkerSource& source, const device::Specs& device,
                                         const sandbox::Policy& policy, bool use_cupti);

  // Starts the next one in the background, which hides the time that a CUDA context takes.
  void prepare_spare(const device::Specs& device, const sandbox::Policy& policy);
  // None while it is starting.
  std::vector<int> spare_process_ids(const device::Specs& device);
  void drop_spare(const device::Specs& device);

 private:
  struct Slot {
    explicit Slot(const device::Specs& device);
    device::Places candidates;
    device::Places starting;
    std::atomic<int> tunings = 0;
    sandbox::Policy spare_policy;
    std::shared_future<std::shared_ptr<SandboxedWorker>> spare;
  };

  Slot& slot(const device::Specs& device);
  std::shared_ptr<SandboxedWorker> take_spare(Slot& from, const sandbox::Policy* policy);

  WorkerPool& workers_;
  std::stop_source closing_;
  std::mutex mutex_;
  std::map<std::string, Slot> slots_;  // By device.
};

}  // namespace winnow::judge
