#pragma once

#include <optional>

#include "base/clock.hpp"
#include "device/lock.hpp"

namespace winnow::device {

// Holds a device for a measurement that has parts, between which it lets shorter work go first. Waiting
// throws as DeviceLock does.
class LongMeasurement {
 public:
  // `patience` is as for DeviceLock. Other processes' work is always let in; this process's own only while
  // `may_be_shorter` says so.
  LongMeasurement(const Specs& device, double patience, std::function<bool()> may_be_shorter);

  // If it has had its turn and somebody waits, gives the device up until that falls quiet, or for a second
  // or two.
  void step_aside();
  // For places where a break would disturb short calls, by cooling their caches. A step is what has happened
  // since either function was last called.
  void step_aside_after_long_step();
  double seconds_aside() const { return seconds_aside_; }

 private:
  const Specs& device_;
  std::function<bool()> may_be_shorter_;
  std::optional<DeviceLock> lock_;
  base::Stopwatch held_for_;
  base::Stopwatch step_;
  double turn_seconds_;
  double seconds_held_ = 0;  // In its earlier turns.
  double seconds_aside_ = 0;
};

}  // namespace winnow::device
