#pragma once

#include "device/long_measurement.hpp"
#include "judge/loaded_candidate.hpp"
#include "judge/plan/draw_plan.hpp"
#include "judge/stages/timing_report.hpp"

namespace winnow::judge {

// The most of an exchange that a burst fills, unless one call needs more.
std::uint64_t most_burst_bytes(const device::Specs& device, const SizeOptions& options);

// Makes the draws that a timing on a GPU is likely to need, so that it holds the device alone for less long.
void draw_ahead(ReferenceWorker& reference, const DrawPlan& plan, const Options& options,
                const std::function<bool()>& ends_early = {});

enum class Effort {
  Full,
  Brief,  // The fewest rounds, short bursts, and no look for cheating.
};

// No timed call gets inputs that its worker has seen, or can read before the judge's clock starts. The first
// opponent must run the problem's own model.
//
// Times the candidate and the opponents in alternating blocks, and checks every call. Throws Failure.
Timed time(const LoadedCandidate& candidate, const DrawPlan& plan, const std::vector<Opponent>& opponents,
           device::LongMeasurement& held, Effort effort);

}  // namespace winnow::judge
