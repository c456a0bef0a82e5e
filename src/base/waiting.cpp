#include "base/waiting.hpp"

#include <utility>

#include "base/cancel.hpp"

namespace winnow::base {
namespace {

constexpr double kQuietSeconds = 2;

WaitListener::Listener& thread_listener() {
  thread_local WaitListener::Listener listener;
  return listener;
}

}  // namespace

WaitListener::WaitListener(Listener listener)
    : outer_(std::exchange(thread_listener(), std::move(listener))) {}
WaitListener::~WaitListener() { thread_listener() = std::move(outer_); }

bool Wait::is_news(std::string_view cause) const {
  return cause != told_ && watch_.seconds() > kQuietSeconds && thread_listener();
}

void Wait::go_on(std::string_view cause) {
  throw_if_cancelled();
  if (!is_news(cause)) return;
  told_ = cause;
  thread_listener()(std::string(kWaitingFor) + told_);
}

void Wait::go_on(std::string_view cause, std::unique_lock<std::mutex>& held) {
  throw_if_cancelled();
  if (!is_news(cause)) return;
  held.unlock();
  go_on(cause);
  held.lock();
}

std::unique_lock<std::timed_mutex> wait_to_lock(std::timed_mutex& mutex, std::string_view cause) {
  std::unique_lock lock(mutex, std::defer_lock);
  for (Wait wait; !lock.try_lock_for(std::chrono::milliseconds(50));) wait.go_on(cause);
  return lock;
}

}  // namespace winnow::base
