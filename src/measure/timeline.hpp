// Turns the GPU's records of one call into its times. It needs no GPU, so it is tested with invented records.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "measure/call_timer.hpp"

namespace winnow::measure {

// The timer's own kernels, which mark the call's bounds among the records.
inline constexpr std::string_view kOwnPrefix = "winnow_";
inline constexpr const char* kBeginKernel = "winnow_begin";
inline constexpr const char* kHoldKernel = "winnow_hold";
inline constexpr const char* kReturnKernel = "winnow_returned";

inline constexpr const char* kCopyToHost = "copy to host";

struct Traced {
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
  Activity activity;
};

// Leaves host_us alone. Nothing if the marks are missing, which means that records were lost.
// No more records are taken for the timer's than it launched, so a kernel cannot hide behind its name.
std::optional<CallRecord> read_timeline(std::vector<Traced> records, const CallPlan& plan, int gathers);

}  // namespace winnow::measure
