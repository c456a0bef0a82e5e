#pragma once

#include <future>
#include <map>

#include "device/places.hpp"
#include "judge/workers/sandboxed_worker.hpp"

namespace winnow::judge {

// Hands out new runners, and limits how many candidates are alive at once. Safe from many threads.
class RunnerPool {
 public:
  explicit RunnerPool(WorkerPool& workers) : workers_(workers) {}
  ~RunnerPool();

  // For the candidates on that device.
  device::Places& places(const device::Specs& device) { return limits(device).candidates; }

  // Throws Failure.
  std::unique_ptr<SandboxedWorker> take(const device::Specs& device, const Options& options);
  // Starts the next one in the background, which hides the time that a CUDA context takes.
  void prepare_spare(const device::Specs& device, const Options& options);

 private:
  struct Limits {
    explicit Limits(const device::Specs& device);
    device::Places candidates;
    device::Places starting;
  };

  Limits& limits(const device::Specs& device);
  std::unique_ptr<SandboxedWorker> start(const device::Specs& device, const Options& options);

  WorkerPool& workers_;
  std::stop_source closing_;
  std::mutex mutex_;
  std::map<std::string, Limits> limits_;  // These two are by device.
  std::map<std::string, std::future<std::unique_ptr<SandboxedWorker>>> spares_;
};

}  // namespace winnow::judge
