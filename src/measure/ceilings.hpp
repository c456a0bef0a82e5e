// The best that a device was seen to do, measured in a worker with the same timer as the candidates.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/fields.hpp"
#include "base/json_fwd.hpp"
#include "measure/call_timer.hpp"

namespace winnow::measure {

// The bandwidth of data that is in a cache already.
struct CacheBandwidth {
  double up_to_bytes = 0;  // Larger working sets do not get it.
  double gb_s = 0;
  WINNOW_FIELDS(up_to_bytes, gb_s)
};

struct Ceilings {
  std::string timer;
  double launch_us = 0;      // An empty kernel; on the CPU, an empty call of a module.
  double round_trip_us = 0;  // A kernel that loads one word from a cold cache, and stores it.
  double copy_gb_s = 0;      // Bytes read plus bytes written.
  double read_gb_s = 0;
  std::vector<CacheBandwidth> caches;  // The smallest first.
  double fp32_gflops = 0;              // Multiply-adds, which count as two.
  // Of PyTorch's matrix product, by dtype or "tf32". These are slow to measure, so only those asked for.
  std::map<std::string, double> matrix_gflops;
  WINNOW_FIELDS(timer, launch_us, round_trip_us, copy_gb_s, read_gb_s, caches, fp32_gflops, matrix_gflops)
  void check_fields() const;
};

Json to_json(const Ceilings& ceilings);
// Throws FieldError for a wrong shape or an impossible figure.
Ceilings ceilings_from_json(const Json& json);

// All but `matrix_gflops` and, on the CPU, the launch floor: those need PyTorch. Throws MachineError.
Ceilings measure_ceilings(device::DeviceId id, CallTimer& timer);
Ceilings measure_gpu_ceilings(device::DeviceId id, CallTimer& timer);

}  // namespace winnow::measure
