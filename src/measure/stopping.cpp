#include "measure/stopping.hpp"

#include <cmath>

namespace winnow::measure {

bool StoppingRule::enough(std::size_t pairs, const Ratio& speedup, double elapsed_seconds,
                          double doubt) const {
  if (pairs < kLeastPairs) return false;
  const double half_width = std::log(speedup.high / speedup.low) / 2;
  const bool beyond_doubt = std::abs(std::log(speedup.value)) > margin + 5 * (half_width + std::log(doubt));
  if (beyond_doubt && pairs >= clear_pairs && pairs < kUsualPairs && half_width <= clear_precision)
    return true;
  if (pairs < kUsualPairs) return elapsed_seconds > (beyond_doubt ? seconds : 5 * seconds);
  return half_width <= std::max(precision, std::log(doubt) / 3) || pairs >= kMostPairs ||
         elapsed_seconds > (beyond_doubt ? seconds / 8 : seconds);
}

StoppingRule StoppingRule::aiming_at(double microseconds) const {
  StoppingRule rule = *this;
  rule.precision = std::max(precision, resolution_us / microseconds / 4);
  rule.clear_precision = std::max(clear_precision, resolution_us / microseconds);
  return rule;
}

int calls_per_block(double seconds_per_call, bool gpu) {
  constexpr double kBlockSeconds = 0.05;
  return static_cast<int>(std::clamp(kBlockSeconds / seconds_per_call, 1.0, gpu ? kGpuBlockCalls : 5.0));
}

}  // namespace winnow::measure
