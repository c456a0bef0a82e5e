#pragma once

#include "base/fields.hpp"
#include "compare/comparer.hpp"

namespace winnow::compare {

// How large an output is, and how inexact the reference. Masks and outliers are left out of both.
struct Scale {
  double rms = 0;
  double max_error = 0;
  double max_stable_error = 0;
  std::uint64_t nans = 0;
  std::uint64_t infinities = 0;
  std::uint64_t overflows = 0;
  std::uint64_t unstable = 0;  // Elements whose spread exceeds the relative tolerance.
  WINNOW_FIELDS(rms, max_error, max_stable_error, nans, infinities, overflows, unstable)
};

Scale measure_scale(Comparer& comparer, const Expected& expected, double relative_tolerance);

}  // namespace winnow::compare
