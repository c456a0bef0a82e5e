// What the timed calls say. No worker is involved here, so the rules are tested with invented numbers.
#pragma once

#include <optional>
#include <vector>

#include "judge/result/evaluation.hpp"

namespace winnow::judge {

// In microseconds.
struct Sample {
  double span = 0;
  double kernel = 0;
  double host = 0;
  double round_trip = 0;  // By the judge's own clock, less the rehearsals.
};

using Block = std::vector<Sample>;
using Metric = double Sample::*;

// One side's blocks, in the order of the pairs.
struct Samples {
  std::vector<Block> blocks;

  std::vector<double> all(Metric metric) const;
  std::vector<double> per_block(Metric metric) const;
  Times times() const;
};

// The device span, unless one side gave the device nothing to do.
Metric headline_metric(const Samples& baseline, const Samples& candidate);
measure::Ratio speedup_in(Metric metric, const Samples& baseline, const Samples& candidate);

// Whether the candidate's calls take clearly longer from the caller's side, whatever the device span says.
bool is_clearly_slower_on_host(const Samples& baseline, const Samples& candidate);

// Whether every call on inputs that the candidate had never seen was much slower than its calls on known
// ones.
bool is_slower_on_unseen(const std::vector<Sample>& unseen, const Samples& known);

// The time in each call that the judge saw pass and the candidate's process does not account for, if it is
// more than the hand-over explains. The baseline's process shows what that costs.
std::optional<double> unaccounted_us(const Samples& baseline, const Samples& candidate, double hand_over_us);

}  // namespace winnow::judge
