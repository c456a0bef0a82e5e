// The figures of a candidate that has passed its checks. These throw the Failure that rejects.
#pragma once

#include "judge/stages/timing.hpp"
#include "judge/warm/warm_problem.hpp"
#include "judge/workers/ceiling_cache.hpp"

namespace winnow::judge {

// What ran, and how much of it was the candidate's own. Gives the call's peak memory.
std::uint64_t trace_into(Evaluation& evaluation, LoadedCandidate& candidate, const DrawPlan& plan);

struct Timers {
  WarmProblem& problem;
  CeilingCache& ceilings;
  LoadedCandidate* baseline;  // That --baseline names, if any.
  base::Stopwatch age;        // Of the evaluation.
  Effort effort = Effort::Full;
};

// Time, memory and the share of the speed of light, with the device held alone. Of several recorded shapes,
// the evaluation keeps the figures of the worst.
void measure_into(Evaluation& evaluation, const Timers& timers, LoadedCandidate& candidate,
                  const DrawPlan& plan, std::uint64_t peak_bytes);

}  // namespace winnow::judge
