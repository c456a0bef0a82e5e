// Finds what makes a problem a poor test of a kernel, or its speedups meaningless.
#pragma once

#include "judge/plan/draw_plan.hpp"

namespace winnow::judge {

// Adds its findings, and the count of the reference's operations, to the plan.
void audit_plan(ReferenceWorker& reference, DrawPlan& plan, const Tolerance& tolerance);

// A `weak_problem` warning if the draw's allowance is so wide, or so much of it unstable, that faults could
// pass.
std::optional<Finding> audit_allowance(const Expectation& expectation, const Tolerance& tolerance);

}  // namespace winnow::judge
