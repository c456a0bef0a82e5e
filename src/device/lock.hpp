#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "device/specs.hpp"

namespace winnow::device {

// Keeps a measurement apart from all other work of winnow on that device, in any thread or process.
// It is flock() on a file, so it ends with its holder and cannot go stale; turns.hpp gives the order within a
// process. A thread that holds it may take it again, but not go from Use to Measure. Waiting throws
// Cancelled, and MachineError when it gives up: see lock_wait.hpp.
class DeviceLock {
 public:
  // Many may use a device at once. One measures, alone, and does not step aside for a use that is long.
  enum class Purpose { Use, LongUse, Measure };

  // A measurement lets this process's other work go on for up to `patience` seconds, to save changes of
  // phase.
  DeviceLock(const Specs& device, Purpose purpose, double patience = HUGE_VAL);
  DeviceLock(const DeviceLock&) = delete;
  ~DeviceLock();

  // For a use that may last, such as a call that compiles or hangs: call this a few times a second. If a
  // measurement is waiting, it calls `stop`, which has to keep the work from going on, and, once the device
  // has fallen idle, lets the measurement go first. It returns holding the lock, and says whether it has
  // stopped the work, which the caller then resumes. It does nothing in a thread that held the lock already,
  // nor for several GPUs. A measurement that cannot go on without this work requests `recall`, and waits for
  // it: then this returns without the lock.
  bool give_way(const std::function<void()>& stop, const std::stop_token& recall = {});

  // Whether this thread held it already.
  bool is_nested() const { return holds_.empty(); }
  // For a measurement: whether another process waits, or with `own_threads` another thread too.
  bool is_awaited(bool own_threads) const;

 private:
  class Hold;

  std::string gpu_;                           // Its UUID. Empty for the CPU.
  std::vector<std::unique_ptr<Hold>> holds_;  // Of each rank's device. None if this thread held them already.
  bool kept_gpu_busy_ = false;
};

// By any thread or process, at this moment. The calling thread must not hold it.
bool is_in_use(const Specs& device);

// Tells every winnow process to give up its idle workers on the device, and waits a moment for that.
void ask_for_memory(const Specs& device);
bool is_memory_wanted(const Specs& device);

}  // namespace winnow::device
