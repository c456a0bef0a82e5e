#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "compile/builder.hpp"
#include "device/specs.hpp"
#include "judge/judge.hpp"
#include "judge/workers/ceiling_cache.hpp"
#include "judge/workers/tool_host.hpp"
#include "sandbox/policy.hpp"
#include "worker/parent.hpp"

namespace winnow::judge {

// What all evaluations of one judge share: the preloaded parent, the builder and the devices' specs.
// Safe from many threads. Throws MachineError.
class WorkerPool {
 public:
  WorkerPool(base::Installation installation, JudgeSettings settings);

  const base::Installation& installation() const { return installation_; }
  const JudgeSettings& settings() const { return settings_; }

  // A new one if the last has died.
  std::shared_ptr<worker::Parent> parent();
  compile::Builder& builder();
  const device::Specs& specs(const std::string& device, int ranks = 1);
  // All but the worker's own folders.
  sandbox::Policy policy(const device::Specs& device, const Options& options);
  CeilingCache& ceilings() { return ceilings_; }
  SpareHosts& spare_hosts() { return spare_hosts_; }

 private:
  base::Installation installation_;
  JudgeSettings settings_;
  std::mutex mutex_;
  std::shared_ptr<worker::Parent> parent_;
  std::unique_ptr<compile::Builder> builder_;
  std::map<std::string, device::Specs> specs_;
  CeilingCache ceilings_;
  SpareHosts spare_hosts_;
};

}  // namespace winnow::judge
