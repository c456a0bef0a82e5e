// What the timed calls say. No worker is involved here, so the rules are tested with invented numbers.
#pragma once

#include "judge/result/evaluation.hpp"
#include "measure/call_timer.hpp"

namespace winnow::judge {

// Microseconds, in one block for each round of the measurement.
struct Series {
  std::vector<std::vector<double>> blocks;

  std::vector<double> all() const;
  double median() const { return measure::median(all()); }
  Series plus(double microseconds) const;
};

// The baseline's time over the candidate's, from the rounds that both have.
measure::Ratio speedup_of(const Series& baseline, const Series& candidate);
measure::Ratio widened(const measure::Ratio& ratio, double doubt);

// All that is known of one side, for each call.
struct Samples {
  // From single calls on a GPU.
  Series busy;
  Series kernel;
  bool waits = false;
  int launches = 0;
  // From bursts.
  Series loop;
  Series host;
  Series unreported;  // What the judge saw pass, and the worker did not count as a call's: the hand-over.
  Series unreported_work;  // The same without the waits for a core, so that a busy machine adds nothing.
  double burst_us = 0;     // These two are totals.
  double kept_waiting_us = 0;

  // The worker's times for groups of these sizes, and the judge's for all of them. Either each call is a
  // group, or there are three: one call that warms the host's caches, the loop, and one call until the device
  // is idle.
  void add_burst(const std::vector<int>& groups, const std::vector<double>& host_us, double round_trip_us,
                 double working_us = 0);
};

// How much longer each of the candidate's calls took by the judge's clock than its process says, where that
// is clearly more than a trusted worker's hand-over, and else 0. The more, the less is taken off for that.
double hidden_us(const Samples& trusted, const Samples& candidate, bool gpu);

// Fewer bursts than this can show hidden time by chance, if the machine is busy.
constexpr std::size_t kBurstsToAccuse = 32;

// Whether that is more than any way of handing over `output_bytes` explains.
bool is_forged(const Samples& trusted, const Samples& candidate, double output_bytes, bool gpu);

// How much of a call in the loop neither the candidate's device time nor the cost of launches explains. The
// baseline's own launches show what those may cost.
double unexplained_us(double baseline_loop, double baseline_device, double candidate_loop,
                      double candidate_device);

// Whether a call on new inputs took much longer than the same call again.
bool is_slower_at_first_sight(const measure::CallRecord& first, const measure::CallRecord& again);

// Whether that is so too often for chance. On a busy machine it is so for up to half of an honest candidate's
// inputs, and now and then it is not so for one that remembers.
struct FirstSights {
  int seen = 0;
  int no_slower = 0;
  double first_us = 0;  // These two are of the latest that was slower.
  double again_us = 0;

  void add(const measure::CallRecord& first, const measure::CallRecord& again);
  bool acquit() const { return 8 * no_slower > seen; }
  bool accuse() const { return seen >= 32 && !acquit(); }
};

// The factor by which other work on the cores may have moved a speedup. It can slow one process for a whole
// timing and spare the other, and pairing the blocks does not cancel that.
double doubt_from_waiting(const Samples& baseline, const Samples& candidate);

// The same for calls on several cores. Each parallel loop stalls until its last thread has had a turn, so
// nearly all of the slower side's time may be waiting.
double doubt_from_stalls(const Samples& baseline, const Samples& candidate);

}  // namespace winnow::judge
