// The search behind --fit. It only halves, so that what divided a size mostly still does.
#pragma once

#include "judge/sizes/knobs.hpp"

namespace winnow::judge {

struct Fitting {
  std::vector<Knob> knobs;
  Footprint footprint;
  bool fits = false;  // If not, these are the smallest sizes that were found.
};

// Leaves sizes that fit as they are.
Fitting fit_knobs(const std::vector<Knob>& knobs, const MemoryModel& memory, const MeasureKnobs& measure);

}  // namespace winnow::judge
