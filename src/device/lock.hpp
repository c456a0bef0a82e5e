#pragma once

#include <string>

#include "base/unique_fd.hpp"
#include "device/specs.hpp"

namespace winnow::device {

// Keeps a measurement apart from all other work of winnow on that device, in any thread or process.
// It is flock() on a file, so it ends with its holder and cannot go stale. A thread that holds it may take it
// again, but not go from Use to Measure. Waiting throws Cancelled.
class DeviceLock {
 public:
  enum class Purpose { Use, Measure };  // Many may use a device at once. One measures, alone.

  DeviceLock(const Specs& device, Purpose purpose);
  DeviceLock(const DeviceLock&) = delete;
  ~DeviceLock();

 private:
  base::UniqueFd file_;  // Empty if this thread held the lock already.
};

}  // namespace winnow::device
