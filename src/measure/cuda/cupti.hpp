#pragma once

#include <optional>
#include <vector>

#include "measure/timeline.hpp"

// The process's one CUPTI subscription.
namespace winnow::measure::cupti {

// False if there is no CUPTI, or another tool holds it.
bool start();
// On from the start. It costs some microseconds in each launch. False if CUPTI refuses.
bool record_activities(bool on);

// While on, each launch is traced to the library that made it. That slows launches, so it is off for timed
// calls.
void attribute_launches(bool on);

// Whether, since the last time, anything was launched after a wait for the device. It needs attribution.
bool take_launched_after_waiting();

// The records since the last time. The device must be idle. Nothing if some were dropped.
std::optional<std::vector<Traced>> take_records(bool demangle);

}  // namespace winnow::measure::cupti
