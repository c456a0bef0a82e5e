#pragma once

#include <span>

#include "device/long_measurement.hpp"
#include "judge/loaded_candidate.hpp"
#include "judge/plan/draw_plan.hpp"
#include "judge/stages/timing_report.hpp"

namespace winnow::judge {

// The most of an exchange that a burst fills, unless one call needs more.
std::uint64_t most_burst_bytes(const device::Specs& device, const SizeOptions& options);

// Makes the draws that a timing on a GPU is likely to need, so that it holds the device alone for less long.
void draw_ahead(ReferenceWorker& reference, const DrawPlan& plan, const Options& options);

enum class Effort {
  Full,
  Brief,  // The fewest rounds, short bursts, and no look for cheating.
};

// No timed call gets inputs that its worker has seen, or can read before the judge's clock starts. The first
// opponent must run the problem's own model.
//
// Times the candidates and the opponents in one measurement of alternating blocks, and checks every call. A
// candidate that fails drops out, and the others go on. The first one's options hold for all. Throws the
// Failure of an opponent.
std::vector<base::Result<Timed, Failure>> time(std::span<LoadedCandidate* const> candidates,
                                               const DrawPlan& plan, const std::vector<Opponent>& opponents,
                                               device::LongMeasurement& held, Effort effort = Effort::Full);

}  // namespace winnow::judge
