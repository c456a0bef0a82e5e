#pragma once

#include "judge/session.hpp"

namespace winnow::judge {

// For --protocol kernelbench: fills in `kernelbench`, whatever winnow's own verdict is.
void judge_as_kernelbench(Workshop& workshop, Session& session, const base::Source& candidate,
                          const Options& options, const Progress& progress, Evaluation& evaluation);

}  // namespace winnow::judge
