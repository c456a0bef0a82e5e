// With WINNOW_TRACE set, standard error gets a line for each thing that took time:
// "winnow: START WHAT DURATION ms", with START in seconds on the monotonic clock.
#pragma once

#include <string_view>

namespace winnow::base {

bool tracing();
// `what` has just ended.
void trace(std::string_view what, double seconds) noexcept;

}  // namespace winnow::base
