#include "judge/workers/candidate_pool.hpp"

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
CandidatePool::Slot::Slot(const device::Specs& device)
    : candidates(most_candidates(), device.memory_bytes / 3),
      starting(device.id.is_cuda() ? kContextsAtOnce : most_candidates(), 0,
               "a worker: those of earlier candidates are still starting") {}

CandidatePool::Slot& CandidatePool::slot(const device::Specs& device) {
  const std::lock_guard lock(mutex_);
  return slots_.try_emplace(device.id.name(), device).first->second;
}

std::shared_ptr<SandboxedWorker> CandidatePool::start(WorkerSource& source, const device::Specs& device,
                                                      const sandbox::Policy& policy, bool use_cupti) {
  source.facts();  // Nobody's turn should go on waiting for PyTorch to load.
  const device::Places::Place turn(slot(device).starting);
  return std::make_shared<SandboxedWorker>(workers_, source, device, policy, use_cupti);
}

std::shared_ptr<SandboxedWorker> CandidatePool::take(const device::Specs& device,
                                                     const sandbox::Policy& policy) {
  auto spare = device.ranks.empty() ? take_spare(slot(device), &policy) : nullptr;
  return spare && spare->link().usable() ? std::move(spare) : start(workers_.source(), device, policy, true);
}

std::shared_ptr<SandboxedWorker> CandidatePool::take_spare(Slot& from, const sandbox::Policy* policy) {
  std::unique_lock lock(mutex_);
  if (!from.spare.valid() || (policy != nullptr && *policy != from.spare_policy)) return nullptr;
  auto spare = std::move(from.spare);
  lock.unlock();
  return spare.get();
}

void CandidatePool::prepare_spare(const device::Specs& device, const sandbox::Policy& policy) {
  Slot& in = slot(device);
  std::unique_lock lock(mutex_);
  // Clients with stores of their own would replace each other's spares, and all would wait for those
  // contexts.
  if (in.spare.valid() && (in.spare_policy == policy || in.candidates.jobs() > 1)) return;
  const auto outdated = std::move(in.spare);
  in.spare_policy = policy;
  in.spare = std::async(std::launch::async, [this, &device, policy]() -> std::shared_ptr<SandboxedWorker> {
    const base::CancelScope scope(closing_.get_token());
    std::shared_ptr<SandboxedWorker> spare;
    // By the time one is needed, the machine may have recovered.
    failure_of([&] { spare = start(workers_.source(), device, policy, true); });
    return spare;
  });
  lock.unlock();  // Before the outdated one is waited for.
}

std::vector<int> CandidatePool::spare_process_ids(const device::Specs& device) {
  Slot& in = slot(device);
  const std::lock_guard lock(mutex_);
  const bool ready = in.spare.valid() && in.spare.wait_for(base::Seconds(0)) == std::future_status::ready;
  return ready && in.spare.get() ? in.spare.get()->link().process_ids() : std::vector<int>{};
}

void CandidatePool::drop_spare(const device::Specs& device) { take_spare(slot(device), nullptr); }

}  // namespace winnow::judge
