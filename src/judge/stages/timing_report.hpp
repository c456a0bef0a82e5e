// From the samples of a candidate and its opponents to its timing.
#pragma once

#include "judge/stages/samples.hpp"
#include "measure/stopping.hpp"

namespace winnow::judge {

struct Timed {
  Timing timing;
  Findings findings;
};

// Which of two sides' series are compared.
struct Headline {
  // A side that waits for the device is timed whole. If one leaves the device idle, both are.
  Headline(const Samples& baseline, const Samples& candidate, bool gpu);

  bool baseline_whole;
  bool candidate_whole;
  const Series& baseline;
  const Series& candidate;

  bool any_whole() const { return baseline_whole || candidate_whole; }
  measure::StoppingRule rule() const;  // Of the clock that took them.
};

// Leaves the names in the timing to the caller. `hidden` is from hidden_us(), and `doubt` a factor that
// widens the intervals of what the host's clock measured.
Timed report_timing(const Samples& baseline, const Samples& candidate, bool gpu, double hidden, double doubt);

}  // namespace winnow::judge
