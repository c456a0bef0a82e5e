// One candidate's way from source to verdict.
#pragma once

#include "judge/judge.hpp"
#include "judge/warm/warm_problems.hpp"
#include "judge/workers/ceiling_cache.hpp"

namespace winnow::judge {

struct Judge::Parts {
  bool keeps_spares;
  WorkerPool workers;
  CeilingCache ceilings{};
  ToolHosts tool_hosts{workers.installation(), keeps_spares};
  CandidatePool candidates{workers};
  WarmProblems problems{workers, candidates};
};

enum class Depth {
  Build,
  Check,  // All that needs no clock.
  Time,
};

// Throws only UsageError and Cancelled.
Evaluation run_pipeline(Judge::Parts& parts, Depth depth, const problem::Problem& problem,
                        const base::Source& candidate, const Options& options, const Progress& progress);

}  // namespace winnow::judge
