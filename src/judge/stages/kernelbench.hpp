#pragma once

#include "judge/warm/warm_problem.hpp"

namespace winnow::judge {

// For --protocol kernelbench: fills in `kernelbench`, whatever winnow's own verdict is.
void judge_as_kernelbench(WorkerPool& workers, WarmProblem& session, const base::Source& candidate,
                          const Options& options, const Progress& progress, Evaluation& evaluation);

}  // namespace winnow::judge
