#pragma once

#include <cstddef>

#include "measure/statistics.hpp"

namespace winnow::measure {

// Says when there are enough pairs of blocks. It looks at the interval's width, and at which side of the
// margin the interval lies only where that is beyond doubt: stopping as soon as it first clears would find
// speedups in noise.
struct StoppingRule {
  double margin = 0.02;      // Of a tie.
  double precision = 0.005;  // The half-width to aim for.
  double seconds = 2;        // After this, a wider interval will do.

  // The same GPU kernel differs by up to this much between two processes, however often it is timed, since
  // its code and data lie elsewhere in memory. That matters for kernels of a few microseconds.
  double resolution_us = 0.2;

  // These will do for an outcome that is beyond doubt. Times by the host's clock drift too slowly for a few
  // pairs to show it.
  std::size_t clear_pairs = 4;
  double clear_precision = 0.01;

  static StoppingRule for_gpu() { return {}; }
  static StoppingRule for_cpu() { return {0.05, 0.02, 2, 0, kUsualPairs}; }

  // The margin of a tie between calls that take this long.
  double margin_at(double microseconds) const { return margin + resolution_us / microseconds; }

  // Where the quicker side's calls take this long: more of them would not tell apart what the resolution does
  // not.
  StoppingRule aiming_at(double microseconds) const;

  static constexpr std::size_t kLeastPairs = 3;
  static constexpr std::size_t kUsualPairs = 8;
  static constexpr std::size_t kMostPairs = 200;

  // The interval will be widened by the factor `doubt`, which more pairs do not lessen.
  bool enough(std::size_t pairs, const Ratio& speedup, double elapsed_seconds, double doubt = 1) const;
};

// A device's times scatter little, and the median of three still drops a stray one.
inline constexpr int kGpuBlockCalls = 3;

// How many calls make a block: several quick ones, or one slow one.
int calls_per_block(double seconds_per_call, bool gpu);

}  // namespace winnow::measure
