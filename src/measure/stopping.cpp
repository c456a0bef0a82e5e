#include "measure/stopping.hpp"

#include <cmath>

namespace winnow::measure {

bool StoppingRule::enough(std::size_t pairs, const Ratio& speedup, double elapsed_seconds) const {
  if (pairs < kLeastPairs) return false;
  const double half_width = std::log(speedup.high / speedup.low) / 2;
  const bool beyond_doubt = std::abs(std::log(speedup.value)) > margin + 5 * half_width;
  if (pairs < kUsualPairs) return elapsed_seconds > (beyond_doubt ? seconds : 5 * seconds);
  return half_width <= precision || pairs >= kMostPairs ||
         elapsed_seconds > (beyond_doubt ? seconds / 8 : seconds);
}

int calls_per_block(double seconds_per_call) {
  constexpr double kBlockSeconds = 0.05;
  return static_cast<int>(std::clamp(kBlockSeconds / seconds_per_call, 1.0, 5.0));
}

int rehearsals(double host_us) { return host_us < 1e3 ? 4 : host_us < 1e4 ? 1 : 0; }

}  // namespace winnow::measure
