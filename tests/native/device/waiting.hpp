// For tests of things that wait, without a clock in the result.
#pragma once

#include "base/cancel.hpp"
#include "base/errors.hpp"

namespace winnow::device {

// Whether it ends without waiting.
template <typename Step>
bool goes_at_once(const Step& step) {
  std::stop_source stop;
  stop.request_stop();
  const base::CancelScope scope(stop.get_token());
  try {
    step();
    return true;
  } catch (const base::Cancelled&) {
    return false;
  }
}

template <typename Condition>
bool comes_true(const Condition& condition) {
  for (const auto patience = base::Deadline::after(30); !patience.passed(); base::sleep_for(0.001)) {
    if (condition()) return true;
  }
  return false;
}

}  // namespace winnow::device
