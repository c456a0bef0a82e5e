#pragma once

#include <future>
#include <map>
#include <semaphore>

#include "judge/runner.hpp"

namespace winnow::judge {

// Hands out new runners, and limits how many candidates are alive at once. Safe from many threads.
class RunnerPool {
 public:
  explicit RunnerPool(Workshop& workshop);
  ~RunnerPool();

  // One of the limited places. Waiting for it throws Cancelled.
  class Place {
   public:
    explicit Place(RunnerPool& pool);
    Place(const Place&) = delete;
    ~Place() { pool_.places_.release(); }

   private:
    RunnerPool& pool_;
  };

  // Throws Failure.
  std::unique_ptr<Runner> take(const device::Specs& device, const Options& options);
  // Starts the next one in the background, which hides the half second that a CUDA context takes.
  void prepare_spare(const device::Specs& device, const Options& options);

 private:
  std::unique_ptr<Runner> start(const device::Specs& device, const Options& options);

  Workshop& workshop_;
  std::counting_semaphore<> places_;
  std::stop_source closing_;
  std::mutex mutex_;
  std::map<std::string, std::future<std::unique_ptr<Runner>>> spares_;  // By device.
};

}  // namespace winnow::judge
