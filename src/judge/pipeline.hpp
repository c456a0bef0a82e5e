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

struct Screening::Worker {
  std::shared_ptr<WarmProblem> problem;
  std::optional<LoadedCandidate> candidate;  // The last, if that was right.
  std::optional<LoadedCandidate> baseline;   // A file's, which shares that one's place.

  void end() {
    baseline.reset();
    candidate.reset();
  }
};

// With `shared`, the candidate runs in that worker if there is one, is timed briefly, and leaves its own
// there. Throws only UsageError and Cancelled.
Evaluation run_pipeline(Judge::Parts& parts, Depth depth, const problem::Problem& problem,
                        const base::Source& candidate, const Options& options, const Progress& progress,
                        Screening::Worker* shared = nullptr);

}  // namespace winnow::judge
