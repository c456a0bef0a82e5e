#pragma once

#include <functional>

#include "judge/sizes/sizer.hpp"

namespace winnow::judge {

// Checks the candidate under other options, and does not time it.
using CheckUnder = std::function<Evaluation(const Options&)>;

// For --vary-shapes, once a candidate is correct: fills in `other_shapes`. The verdict stays.
void try_other_shapes(Sizer& sizer, const problem::Problem& problem, const Options& options,
                      const CheckUnder& check, Evaluation& evaluation);

}  // namespace winnow::judge
