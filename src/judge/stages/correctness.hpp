// The untimed calls. Each stage adds what it finds to the evaluation, and throws the Failure that rejects.
#pragma once

#include "judge/workers/sandboxed_model.hpp"

namespace winnow::judge {

// One candidate's evaluation in progress.
struct Hearing {
  ReferenceWorker& reference;
  const DrawPlan& plan;
  SandboxedModel& candidate;
  const Options& options;
  Evaluation& evaluation;
  Tolerance tolerance{options};

  // A call that has to be right.
  CallResult require(const Expectation& expectation, const Expectation* own, CallKind kind,
                     const measure::CallPlan& call_plan);
};

// Throws the Failure for a call that was wrong.
void reject_if_wrong(const CallResult& result);

// The problem's own draws on both instances, the timed sizes, the varied draws, and the other recorded
// shapes.
void check_draws(Hearing& hearing);
// What ran, and whether any of it was the candidate's own. Gives the peak memory.
std::uint64_t trace_call(Hearing& hearing);
// Injected NaN and infinities. It comes last, because a crash here is only a warning, unless the options are
// strict.
void check_specials(Hearing& hearing);

}  // namespace winnow::judge
