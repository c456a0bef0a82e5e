#include "judge/runner_pool.hpp"

#include <algorithm>

#include "base/cancel.hpp"
#include "base/parallel.hpp"

namespace winnow::judge {

// Twice the cores keeps the compilers busy while others are checked. Each costs a CUDA context.
RunnerPool::RunnerPool(Workshop& workshop)
    : workshop_(workshop), places_(std::min(2 * base::usable_cores(), 24)) {}

RunnerPool::~RunnerPool() { closing_.request_stop(); }

RunnerPool::Place::Place(RunnerPool& pool) : pool_(pool) {
  while (!pool_.places_.try_acquire()) base::sleep_for(0.005);
}

std::unique_ptr<Runner> RunnerPool::start(const device::Specs& device, const Options& options) {
  return std::make_unique<Runner>(workshop_, workshop_.parent(), device, workshop_.policy(device, options));
}

std::unique_ptr<Runner> RunnerPool::take(const device::Specs& device, const Options& options) {
  std::future<std::unique_ptr<Runner>> spare;
  if (options.allow_read.empty()) {
    const std::lock_guard lock(mutex_);
    spare = std::move(spares_[device.id.name()]);
  }
  std::unique_ptr<Runner> runner = spare.valid() ? spare.get() : nullptr;
  return runner && runner->usable() ? std::move(runner) : start(device, options);
}

void RunnerPool::prepare_spare(const device::Specs& device, const Options& options) {
  if (!workshop_.settings().spare_worker || !device.id.is_cuda() || !options.allow_read.empty()) return;
  const std::lock_guard lock(mutex_);
  auto& spare = spares_[device.id.name()];
  if (spare.valid()) return;
  spare = std::async(std::launch::async, [this, &device, options]() -> std::unique_ptr<Runner> {
    const base::CancelScope scope(closing_.get_token());
    try {
      return start(device, options);
    } catch (const Failure&) {
      return nullptr;  // By the time one is needed, the machine may have recovered.
    }
  });
}

}  // namespace winnow::judge
