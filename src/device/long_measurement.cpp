#include "device/long_measurement.hpp"

#include <algorithm>
#include <utility>

#include "base/cancel.hpp"
#include "base/waiting.hpp"

namespace winnow::device {
namespace {

constexpr double kLongestTurnSeconds = 0.5;  // About what a small candidate's whole verdict takes.
constexpr double kShortestTurnSeconds = 0.1;
constexpr double kLongestAsideSeconds = 1.5;
constexpr double kLongStepSeconds = 0.03;
constexpr double kLullSeconds = 0.15;  // Longer than a candidate's static check, or the fork of its worker.
constexpr double kSecondsBetweenLooks = 0.005;

void wait_for_quiet(const Specs& device, double most_seconds) {
  base::Stopwatch quiet;
  base::Wait wait;
  for (const base::Stopwatch all; quiet.seconds() < kLullSeconds && all.seconds() < most_seconds;) {
    base::sleep_for(kSecondsBetweenLooks);
    wait.go_on("the device: shorter work goes first");
    if (is_in_use(device)) quiet = {};
  }
}

}  // namespace

LongMeasurement::LongMeasurement(const Specs& device, double patience, std::function<bool()> may_be_shorter)
    : device_(device),
      may_be_shorter_(std::move(may_be_shorter)),
      lock_(std::in_place, device, DeviceLock::Purpose::Measure, patience),
      turn_seconds_(kLongestTurnSeconds) {}

void LongMeasurement::step_aside_after_long_step() {
  if (std::exchange(step_, {}).seconds() > kLongStepSeconds) step_aside();
}

void LongMeasurement::step_aside() {
  step_ = {};
  if (held_for_.seconds() < turn_seconds_ || !lock_.value().is_awaited(may_be_shorter_())) return;
  seconds_held_ += held_for_.seconds();
  const base::Stopwatch aside;
  lock_.reset();
  // The other work may be the longer.
  wait_for_quiet(device_, std::min(2 * seconds_held_, kLongestAsideSeconds));
  lock_.emplace(device_, DeviceLock::Purpose::Measure, 0);
  // Short work comes in pieces. One that has ended soon should not cost the next a whole turn.
  turn_seconds_ = std::clamp(aside.seconds() / 2, kShortestTurnSeconds, kLongestTurnSeconds);
  seconds_aside_ += aside.seconds();
  held_for_ = step_ = {};
}

}  // namespace winnow::device
