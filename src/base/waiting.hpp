// Whoever waits is told for what.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace winnow::base {

// Every notice starts with this.
inline constexpr std::string_view kWaitingFor = "waiting for ";

// While it lives, `listener` hears of this thread's long waits. It may be empty.
class WaitListener {
 public:
  using Listener = std::function<void(std::string_view notice)>;
  explicit WaitListener(Listener listener);
  WaitListener(const WaitListener&) = delete;
  ~WaitListener();

 private:
  Listener outer_;
};

// One wait of this thread.
class Wait {
 public:
  // Call it all the while. Once the wait has lasted, it tells the cause, and again whenever that changes.
  // Throws Cancelled.
  void go_on(std::string_view cause);
  // The listener may block, so it is not called under this lock.
  void go_on(std::string_view cause, std::unique_lock<std::mutex>& held);

 private:
  bool is_news(std::string_view cause) const;

  Stopwatch watch_;
  std::string told_;
};

// Throws Cancelled.
std::unique_lock<std::timed_mutex> wait_to_lock(std::timed_mutex& mutex, std::string_view cause);

}  // namespace winnow::base
