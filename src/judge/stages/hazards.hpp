// Hard inputs and uses: what a kernel meets in a real program, and never in its problem's own draws.
#pragma once

#include "judge/loaded_candidate.hpp"
#include "judge/plan/draw_plan.hpp"
#include "judge/plan/stood_uses.hpp"

namespace winnow::judge {

struct FoundHazards {
  Findings hazards;
  Findings notes;
};

// For a candidate that has passed all else. A hazard may cost its worker, so `load` starts others. Unless it
// is `unharmed`, the first is not used. Throws the Failure of the problem or the machine.
FoundHazards find_hazards(LoadedCandidate& candidate, bool unharmed, const DrawPlan& plan, StoodUses& stood,
                          const std::function<LoadedCandidate(const base::Source&)>& load);

}  // namespace winnow::judge
