// The parts of a call's result that have to be exactly right. Each gives the finding that rejects it, if any.
#pragma once

#include <optional>

#include "judge/draws/expectation.hpp"
#include "judge/result/finding.hpp"
#include "measure/call_timer.hpp"

namespace winnow::judge {

// From the runner's answer: structure, shapes, dtypes, overruns, and work that had not finished.
std::optional<Finding> check_answer(const Json& answer, const measure::CallRecord& record,
                                    const Expectation& expectation);
// From the reference worker's look at the exchange: inputs that were changed or overrun.
std::optional<Finding> check_inputs(const Json& report, const Expectation& expectation);
Finding mismatch(const Target& target, const std::string& explanation);

}  // namespace winnow::judge
