#pragma once

#include <cmath>
#include <condition_variable>
#include <list>
#include <mutex>

#include "base/clock.hpp"

namespace winnow::device {

// The order in which the threads of one process get a device.
//
// A check is some fifty short requests with a few long ones, such as making a CUDA context, and any number of
// checks can run side by side. A measurement needs the device alone. Served in the order of arrival, every
// request would wait for a measurement, and every measurement for somebody's longest request. So the device
// alternates between two phases: all who want to use it do so together, until they fall silent; then all the
// measurements that have gathered run, one after another.
//
// Waiting throws Cancelled.
class Turns {
 public:
  // In seconds.
  struct Patience {
    double silence = 0.003;  // Longer than the gap between two requests of one check.
    double open = 3;         // How long a measurement lets new users in.
    double drain = 2;        // How long it keeps them out for the sake of a user that does not leave.
  };

  struct User {
    bool before_closing = true;
    bool can_give_way = false;
  };
  using Seat = std::list<User>::iterator;

  Turns() = default;
  explicit Turns(Patience patience) : patience_(patience) {}

  // A use that has given way is known to be long, and does not count as waiting.
  Seat begin_use(bool is_long = false);
  void end_use(Seat seat) noexcept;
  // From now on this user counts as one that could be stopped. True if only such users keep a measurement
  // waiting.
  bool offer_to_give_way(Seat seat);
  // It could not be stopped after all.
  void withdraw_offer(Seat seat);

  // It lets new users in for no longer than `patience`.
  void begin_measurement(double patience = HUGE_VAL);
  void end_measurement() noexcept;

  // Besides a measurement that is running.
  int waiting();
  bool is_idle();

 private:
  struct Measurement {
    base::Stopwatch waiting;
    double patience = 0;
    bool of_this_phase = false;
  };

  bool admits_users() const;
  bool is_silent() const;
  void close();
  bool may_measure();
  void leave_queue(std::list<Measurement>::iterator place);
  void wait(std::unique_lock<std::mutex>& lock, double seconds);

  Patience patience_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<User> users_;
  int waiting_users_ = 0;
  int waiting_long_users_ = 0;  // Of those.
  base::Deadline silent_from_ = base::Deadline::after(0);
  base::Stopwatch open_for_;
  std::list<Measurement> queue_;  // The running one first.
  bool closed_ = false;
  base::Stopwatch closed_for_;
};

}  // namespace winnow::device
