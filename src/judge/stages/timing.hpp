#pragma once

#include "judge/stages/correctness.hpp"

namespace winnow::judge {

struct Opponent {
  SandboxedModel& station;
  std::string name;  // "eager" or "compile".
};

// Times the candidate and the opponents in alternating blocks, and checks every call. The caller holds the
// device for measuring. Sets the evaluation's timing, and throws the Failure that rejects.
void time_candidate(Hearing& hearing, const std::vector<Opponent>& opponents);

}  // namespace winnow::judge
