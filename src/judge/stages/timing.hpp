#pragma once

#include <span>

#include "judge/loaded_candidate.hpp"
#include "judge/plan/draw_plan.hpp"

namespace winnow::judge {

struct Timed {
  Timing timing;
  Findings findings;
};

// Times the candidates and the opponents in one measurement of alternating blocks, and checks every call. A
// candidate that fails drops out, and the others go on. The first one's options hold for all. The caller
// holds the device for measuring. Throws the Failure of an opponent.
std::vector<base::Result<Timed, Failure>> time(std::span<LoadedCandidate* const> candidates,
                                               const DrawPlan& plan, const std::vector<Opponent>& opponents);

}  // namespace winnow::judge
