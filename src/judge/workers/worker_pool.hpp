#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "compile/builder.hpp"
#include "judge/result/confinement.hpp"
#include "judge/workers/worker_source.hpp"

namespace winnow::judge {

// What all workers of one judge share: their source, the builder and the devices' specs. Safe from many
// threads. Throws MachineError.
class WorkerPool {
 public:
  WorkerPool(base::Installation installation, std::shared_ptr<WorkerSource> source,
             std::optional<Confinement> confinement = {})
      : installation_(std::move(installation)),
        source_(std::move(source)),
        confinement_(std::move(confinement)) {}

  const base::Installation& installation() const { return installation_; }
  WorkerSource& source() { return *source_; }
  // If it has one, a problem's code is trusted no more than a candidate's.
  const std::optional<Confinement>& confinement() const { return confinement_; }
  compile::Builder& builder();
  const device::Specs& specs(const std::string& device, int ranks = 1);
  // All but the worker's own folders.
  sandbox::Policy policy(const device::Specs& device, const std::vector<std::string>& readable = {});

 private:
  base::Installation installation_;
  std::shared_ptr<WorkerSource> source_;
  const std::optional<Confinement> confinement_;
  std::mutex mutex_;
  std::map<std::string, compile::Builder> builders_;  // PyTorch may be upgraded under a lasting judge.
  std::map<std::string, device::Specs> specs_;
};

inline std::size_t rank_count(const device::Specs& device) {
  return std::max<std::size_t>(device.ranks.size(), 1);
}

}  // namespace winnow::judge
