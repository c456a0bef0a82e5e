#include "judge/workers/worker_pool.hpp"

#include "compile/compiler_parts.hpp"

namespace winnow::judge {

compile::Builder& WorkerPool::builder() {
  const Json torch = source_->facts().at("extensions");
  const std::lock_guard lock(mutex_);
  return builders_.try_emplace(base::dump_json(torch), installation_, torch).first->second;
}

const device::Specs& WorkerPool::specs(const std::string& device, int ranks) {
  const std::string key = device + " " + std::to_string(ranks);
  const std::lock_guard lock(mutex_);
  if (!specs_.contains(key)) specs_[key] = source_->specs(device, ranks);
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
