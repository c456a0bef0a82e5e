#include "judge/workers/runner_pool.hpp"

#include <algorithm>

#include "base/cancel.hpp"
#include "base/parallel.hpp"

namespace winnow::judge {
namespace {

// The driver makes one context at a time. Asked for many, it finishes them all late, the compilers wait for
// that, and so does every running candidate that allocates memory or loads a kernel.
constexpr int kContextsAtOnce = 3;

// Twice the cores keeps the compilers busy while others are checked. Each costs a CUDA context.
int most_candidates() { return std::min(2 * base::usable_cores(), 24); }

}  // namespace

// The rest of the memory is for the references, their draws and the opponents.
RunnerPool::Limits::Limits(const device::Specs& device)
    : candidates(most_candidates(), device.memory_bytes / 3),
      starting(device.id.is_cuda() ? kContextsAtOnce : most_candidates()) {}

RunnerPool::~RunnerPool() { closing_.request_stop(); }

RunnerPool::Limits& RunnerPool::limits(const device::Specs& device) {
  const std::lock_guard lock(mutex_);
  return limits_.try_emplace(device.id.name(), device).first->second;
}

std::unique_ptr<SandboxedWorker> RunnerPool::start(const device::Specs& device, const Options& options) {
  const device::Places::Place turn(limits(device).starting);
  return std::make_unique<SandboxedWorker>(workers_, workers_.parent(), device,
                                           workers_.policy(device, options));
}

std::unique_ptr<SandboxedWorker> RunnerPool::take(const device::Specs& device, const Options& options) {
  std::future<std::unique_ptr<SandboxedWorker>> spare;
  if (options.allow_read.empty()) {
    const std::lock_guard lock(mutex_);
    spare = std::move(spares_[device.id.name()]);
  }
  std::unique_ptr<SandboxedWorker> runner = spare.valid() ? spare.get() : nullptr;
  return runner && runner->usable() ? std::move(runner) : start(device, options);
}

void RunnerPool::prepare_spare(const device::Specs& device, const Options& options) {
  if (!workers_.settings().spare_worker || !device.id.is_cuda() || !options.allow_read.empty()) return;
  const std::lock_guard lock(mutex_);
  auto& spare = spares_[device.id.name()];
  if (spare.valid()) return;
  spare = std::async(std::launch::async, [this, &device, options]() -> std::unique_ptr<SandboxedWorker> {
    const base::CancelScope scope(closing_.get_token());
    try {
      return start(device, options);
    } catch (const Failure&) {
      return nullptr;  // By the time one is needed, the machine may have recovered.
    }
  });
}

}  // namespace winnow::judge
