// The comparison's types as they travel between the judge and the reference worker.
#pragma once

#include "base/json_fields.hpp"
#include "compare/fingerprint.hpp"
#include "compare/scale.hpp"

namespace winnow::compare {

WINNOW_JSON_FIELDS(Allowance, relative, rms, floor)
WINNOW_JSON_FIELDS(Scale, rms, max_error, max_stable_error, nans, infinities, overflows, unstable)
WINNOW_JSON_FIELDS(Tally, wrong, excused, worst_excess, used, max_abs, sum_abs, max_rel)
WINNOW_JSON_FIELDS(Fingerprint, ordered, unordered, uniform)

}  // namespace winnow::compare
