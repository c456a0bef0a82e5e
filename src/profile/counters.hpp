// Hardware counters: what to ask Nsight Compute for, and how to read its answer.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "device/specs.hpp"

namespace winnow::profile {

inline constexpr double kSectorBytes = 32;

using Shares = std::map<std::string, double>;  // In percent.
// The largest first.
std::vector<std::pair<std::string, double>> ranked(const Shares& shares);

// A kernel's loads from global memory, or its stores. A request is one warp's instruction.
struct Accesses {
  double requests = 0;
  double sectors = 0;  // Of 32 bytes.
  double used_bytes = 0;

  double sectors_per_request() const { return requests > 0 ? sectors / requests : 0; }
  // What the same bytes would take if they lay side by side: 4, 8 or 16 for a full warp of 32, 64 or 128
  // bits.
  double ideal_sectors() const;
  double ideal_per_request() const { return requests > 0 ? ideal_sectors() / requests : 0; }
};

// Of one launch. Percentages are of the whole GPU's peak over the whole kernel.
struct Counters {
  double dram_read_bytes = 0;
  double dram_write_bytes = 0;
  Shares memory_use;  // "DRAM", "L2" and "L1 and shared memory".
  Shares pipe_use;    // "fma", "tensor", ...
  double issue_use = 0;
  std::optional<double> l1_hit_rate;
  std::optional<double> l2_hit_rate;
  double achieved_occupancy = 0;
  double theoretical_occupancy = 0;
  double eligible_warps = 0;  // For each scheduler and cycle.
  double active_lanes = 0;    // Of 32, for each instruction.
  Accesses loads;             // With the asynchronous ones.
  Accesses stores;
  double async_load_bytes = 0;  // By cp.async, straight to shared memory.
  double tma_loads = 0;         // Instructions. These are not among `loads`.
  double wgmma_instructions = 0;
  double local_sectors = 0;
  double atomic_sectors = 0;
  double shared_wavefronts = 0;
  double bank_conflicts = 0;  // The wavefronts among them that conflicts added.
  double flops = 0;           // Outside the tensor cores.
  Shares stalls;              // They add up to 100.

  bool has_bank_conflicts() const { return bank_conflicts > 0.3 * shared_wavefronts; }
  double stalled_on(std::initializer_list<const char*> reasons) const;  // From 0 to 1.
};

struct CountedLaunch {
  std::string name;  // As the timer gives it.
  std::array<int, 3> grid{};
  std::array<int, 3> block{};
  Counters counters;
};

std::vector<std::string> ncu_arguments(const device::GpuSpecs& gpu, bool warm_cache);

// Leaves out a launch whose counters are missing.
std::vector<CountedLaunch> parse_ncu_log(std::string_view log);
// Why a log has no counters, and how to get them. Empty if it gives no reason.
std::string ncu_refusal(std::string_view log);

}  // namespace winnow::profile
