// Judges what a call has left in the exchange. The reference worker reads it, and the decisions are made
// here.
#pragma once

#include "judge/draws/distribution.hpp"
#include "judge/workers/reference_worker.hpp"

namespace winnow::judge {

struct CallResult {
  measure::CallRecord record;
  std::uint64_t peak_bytes = 0;
  std::vector<compare::Tally> tallies;
  Expectation expectation;                     // With the spread, if that was needed.
  std::optional<Finding> finding;              // Why the call was wrong.
  std::optional<WholeErrors> whole_used = {};  // The largest shares of their allowances.
};

// Calls whose outputs are judged together, by their distribution.
struct RandomSeries {
  int calls = 1;  // On each draw. With 1, it goes on over any number of draws.
  std::uint64_t done = 0;
  FeatureDifferences differences = {};
};

struct ValueCheck {
  ReferenceWorker& reference;
  const Exchange& exchange;
  std::uint64_t slot_offset;
  int poison;
  const Tolerance& tolerance;
  const Expectation* own;  // The draw that a varied one was made from.
  RandomSeries* series;    // If the candidate draws random numbers of its own.

  protocol::Differences compare(const Expectation& expectation, bool explain = false) const;
  // The same for slots one after another, from this one on. It takes one request, and one turn on the device.
  std::vector<protocol::Differences> compare(std::span<const Expectation> draws, std::uint64_t slot_bytes,
                                             bool explain = false) const;
  // Fills in the tallies and the finding. `found` is from compare().
  void judge(CallResult& result, protocol::Differences found) const;

 private:
  protocol::Allowances allowances(const Expectation& expectation) const;
  std::optional<Finding> first_fault(CallResult& result, const protocol::Differences& found,
                                     bool problem_decides) const;
  std::optional<Finding> ask_the_problem(const Expectation& expectation) const;
  std::optional<Finding> sample(const Expectation& expectation) const;
};

}  // namespace winnow::judge
