#include "judge/workers/worker_pool.hpp"

#include "base/json.hpp"

namespace winnow::judge {
namespace {

// The ranks take the GPUs from the given one on, and begin again when there are no more.
device::Specs specs_with_ranks(device::DeviceId first, int ranks) {
  device::Specs specs = device::query_specs(first);
  for (int rank = 0; ranks > 1 && rank < ranks; ++rank) {
    const device::DeviceId id{first.kind, first.is_cuda() ? (first.index + rank) % device::gpu_count() : 0};
    specs.ranks.push_back({id, id.is_cuda() ? device::query_specs(id).gpu->uuid : ""});
  }
  return specs;
}

}  // namespace

WorkerPool::WorkerPool(base::Installation installation, JudgeSettings settings)
    : installation_(std::move(installation)),
      settings_(std::move(settings)),
      parent_(std::make_shared<worker::Parent>(installation_)) {}

std::shared_ptr<worker::Parent> WorkerPool::parent() {
  const std::lock_guard lock(mutex_);
  if (!parent_->alive()) {
    const auto ended = std::exchange(parent_, std::make_shared<worker::Parent>(installation_));
    ended->facts();  // If it never came up, this says why.
  }
  return parent_;
}

compile::Builder& WorkerPool::builder() {
  const auto ready = parent();
  const Json& torch = ready->facts().at("extensions");
  const std::lock_guard lock(mutex_);
  if (!builder_) builder_ = std::make_unique<compile::Builder>(installation_, torch);
  return *builder_;
}

const device::Specs& WorkerPool::specs(const std::string& device, int ranks) {
  const device::DeviceId id = device::resolve_device(device);
  const std::string key = id.name() + " " + std::to_string(ranks);
  const std::lock_guard lock(mutex_);
  if (!specs_.contains(key)) specs_[key] = specs_with_ranks(id, ranks);
  return specs_[key];
}

sandbox::Policy WorkerPool::policy(const device::Specs& device, const Options& options) {
  sandbox::Policy policy{.gpu = device.id.is_cuda()};
  const auto ready = parent();
  for (const Json& path : ready->facts().at("readable"))
    policy.readable.emplace_back(path.get<std::string>());
  for (const std::string& path : options.allow_read)
    policy.readable.push_back(std::filesystem::absolute(path));
  for (const base::Path& path : settings_.hidden) policy.hidden.push_back(std::filesystem::absolute(path));
  policy.hidden.insert(policy.hidden.end(), options.hidden.begin(), options.hidden.end());
  policy.hidden.push_back(std::filesystem::absolute(".winnow"));
  policy.hidden.push_back(base::cache_directory());
  return policy;
}

}  // namespace winnow::judge
