// The untimed calls.
#pragma once

#include "judge/loaded_candidate.hpp"
#include "judge/plan/draw_plan.hpp"

#include <cmath>

namespace winnow::judge {

struct Checked {
  std::vector<Trial> trials;  // Those that ran.
  int planned_trials = 0;
  std::optional<Errors> errors;
  Findings findings;
  std::optional<Failure> failure;  // That ended it.
  bool guessed_state = false;
};

// The problem's own draws on both instances, the timed sizes, the varied draws, and the other recorded
// shapes.
Checked check(LoadedCandidate& candidate, const DrawPlan& plan);

// The rest throw the Failure that rejects.

struct Traced {
  std::vector<measure::Activity> activities;
  std::optional<double> kernel_share;  // Unknown without CUPTI.
  std::uint64_t peak_bytes = 0;
  Findings findings;
};

// What runs in one call on the timed sizes, and on inputs that it has not seen. Where the verdict hangs on
// its times, that is the least disturbed of several calls.
Traced trace(LoadedCandidate& candidate, const DrawPlan& plan);
// The share of the candidate's own activities. Timed calls, which take `timed_us`, are not traced to their
// source, so whatever takes far longer under the trace counts only as far as they have room for it.
double own_share(const std::vector<measure::Activity>& activities, double timed_us = HUGE_VAL);
Findings judge_kernel_share(std::optional<double> share, const Options& options);

struct CheckedSpecials {
  Findings findings;
  bool harmful = false;  // It did worse than give other values, so its worker may not serve again.
};

// Injected NaN and infinities. It comes last, because a crash here is only a warning, unless the options are
// strict.
CheckedSpecials check_specials(LoadedCandidate& candidate, const DrawPlan& plan);

void reject_if_wrong(const CallResult& result);

}  // namespace winnow::judge
