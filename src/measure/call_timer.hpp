// Times one call of a model, inside its worker. It is native so that patching Python's clocks changes
// nothing.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/fields.hpp"
#include "device/device_id.hpp"
#include "measure/activity.hpp"

namespace winnow::measure {

struct CallPlan {
  bool timed = false;       // Then nothing is watched that would cost time.
  bool cold_cache = false;  // Empty the GPU's L2 first.
  bool list_activities = false;
  // Keep the caller's stream busy this long first. Then unordered work on other streams shows, and events see
  // no gaps between launches.
  double hold_us = 0;
  bool events = false;    // Use events, even where there is CUPTI.
  bool restored = false;  // The worker has launched work of its own since the last call.
  WINNOW_FIELDS(timed, cold_cache, list_activities, hold_us, events, restored)
};

struct CallRecord {
  double busy_us = 0;  // While anything ran on the device. 0 if a GPU did nothing.
  double kernel_us = 0;
  double host_us = 0;
  int activity_count = 0;
  bool other_streams = false;  // Some work ran on a stream other than the caller's.
  bool unjoined = false;       // Some was still running when the caller's stream went on.
  bool unordered = false;      // Some started while the caller's stream was held.
  bool waits = false;          // It read from the device, or waited for it and then launched more.
  std::vector<Activity> activities;
  WINNOW_FIELDS(busy_us, kernel_us, host_us, activity_count, other_streams, unjoined, unordered, waits,
                activities)
  void check_fields() const;  // Refuses impossible times.
};

class CallTimer {
 public:
  virtual ~CallTimer() = default;
  virtual std::string name() const = 0;  // "cupti", "events" or "clock".

  // Until the next call that is traced.
  virtual void stop_tracing() {}
  // Leaves the device idle, and starts the clock.
  virtual void before_call(const CallPlan& plan) = 0;
  virtual void after_return() = 0;
  // Follows the hand-over, which launched `gathers` kernels. Any other work since the return counts as the
  // call's.
  virtual CallRecord finish(int gathers) = 0;
};

// For a GPU, its backend must be open. Without `use_cupti`, CUPTI stays free for a profiler or a sanitizer.
std::unique_ptr<CallTimer> open_timer(device::DeviceId id, bool use_cupti);
std::unique_ptr<CallTimer> open_gpu_timer(device::DeviceId id, bool use_cupti);

}  // namespace winnow::measure
