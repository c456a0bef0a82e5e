#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "device/specs.hpp"
#include "measure/ceilings.hpp"

namespace winnow::judge {

class SandboxedWorker;

// Each device's ceilings, measured once and kept in the cache folder. `units` are the keys of matrix_gflops
// that the caller needs. Safe from many threads.
class CeilingCache {
 public:
  std::optional<measure::Ceilings> find(const device::Specs& device, const std::vector<std::string>& units);
  // Measures what is missing, alone on the device. No candidate may have run in `worker`. Throws Failure.
  measure::Ceilings complete(const device::Specs& device, const std::vector<std::string>& units,
                             SandboxedWorker& worker, bool afresh = false);

 private:
  std::mutex mutex_;                                // Taken after the device lock, never before.
  std::map<std::string, measure::Ceilings> known_;  // By file.
};

}  // namespace winnow::judge
