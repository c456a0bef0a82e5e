// Draws that the judge makes from the problem's own, by changing their values.
#pragma once

#include "judge/plan/draw_plan.hpp"

namespace winnow::judge {

Draw changed_draw(const Expectation& own, Variant variant, double factor = 1);

// Whether the reference overflows, explodes, or gives NaN or infinities where it gave none.
bool leaves_domain(const Expectation& changed, const Expectation& own);

// Nothing if the reference fails on the draw, or leaves its domain.
std::optional<Expectation> usable_change(ReferenceWorker& reference, const Draw& draw, const Expectation& own,
                                         const Tolerance& tolerance);

// The draw with as many of these arguments changed as the reference can take: one that has to stay positive
// should not shield the others. `arguments` is left with those.
std::vector<Expectation> usable_changes(ReferenceWorker& reference, Draw draw, std::vector<int>& arguments,
                                        const Expectation& own, const Tolerance& tolerance);

void add_varied_draws(DrawPlan& plan, ReferenceWorker& reference, bool graph, const Tolerance& tolerance);
// For half precision, where a wrong mean is within rounding on data around 0. It needs the audit's counts.
// Negative values would not do: in an activation's tail, right kernels lose digits that the reference keeps.
void add_positive_draw(DrawPlan& plan, ReferenceWorker& reference, const Tolerance& tolerance);

}  // namespace winnow::judge
