#pragma once

#include "judge/loaded_candidate.hpp"

namespace winnow::judge {

// For --protocol kernelbench, whatever winnow's own verdict is. Throws the Failure of the problem or the
// machine.
HarnessResult judge_as_kernelbench(const Loader& load, const Options& options, const Progress& progress);

}  // namespace winnow::judge
