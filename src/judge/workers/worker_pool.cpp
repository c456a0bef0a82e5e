#include "judge/workers/worker_pool.hpp"

#include "compile/compiler_parts.hpp"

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

compile::Builder& WorkerPool::builder() {
  const Json torch = source_->facts().at("extensions");
  const std::lock_guard lock(mutex_);
  return builders_.try_emplace(base::dump_json(torch), installation_, torch).first->second;
}

const device::Specs& WorkerPool::specs(const std::string& device, int ranks) {
  const device::DeviceId id = device::resolve_device(device);
  const std::string key = id.name() + " " + std::to_string(ranks);
  const std::lock_guard lock(mutex_);
  if (!specs_.contains(key)) specs_[key] = specs_with_ranks(id, ranks);
  return specs_[key];
}

sandbox::Policy WorkerPool::policy(const device::Specs& device, const std::vector<std::string>& readable) {
  sandbox::Policy policy{.readable = source_->facts().at("readable"), .gpu = device.id.is_cuda()};
  for (const std::string& path : readable) policy.readable.push_back(std::filesystem::absolute(path));
  // Triton and torch.compile run the compilers inside the worker.
  std::ranges::copy(compile::compiler_parts(installation_).paths, std::back_inserter(policy.readable));
  policy.hidden.push_back(base::cache_directory());
  if (confinement_) std::ranges::copy(confinement_->hidden, std::back_inserter(policy.hidden));
  return policy;
}

}  // namespace winnow::judge
