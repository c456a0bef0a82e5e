// Cancellation. Every wait in winnow goes through this file, so that Ctrl-C or a cancelled request unwinds
// the stack, and destructors end the processes that the work had started.
#pragma once

#include <poll.h>

#include <exception>
#include <functional>
#include <span>
#include <stop_token>

#include "base/clock.hpp"

namespace winnow::base {

// Makes SIGINT, SIGTERM and SIGHUP cancel every thread, and ignores SIGPIPE. For commands, not for libraries.
void cancel_on_signals();

// While it lives, `token` cancels this thread too. A new thread inherits nothing: give it
// current_stop_token().
class CancelScope {
 public:
  explicit CancelScope(std::stop_token token);
  CancelScope(const CancelScope&) = delete;
  ~CancelScope();

 private:
  std::stop_token outer_;
};

// Takes a step if an exception leaves its scope: to stop the other threads, or to leave a queue.
template <typename Step>
class OnUnwind {
 public:
  explicit OnUnwind(Step step) : step_(std::move(step)) {}
  OnUnwind(const OnUnwind&) = delete;
  ~OnUnwind() {
    if (std::uncaught_exceptions() > exceptions_) step_();
  }

 private:
  Step step_;
  int exceptions_ = std::uncaught_exceptions();
};

std::stop_token current_stop_token();
bool cancelled();
void throw_if_cancelled();
// Runs `work`, which `giving_up` may cancel as well. Throws Cancelled only if this thread is cancelled.
void run_until_given_up(const std::stop_token& giving_up, const std::function<void()>& work);

// poll() that returns false at the deadline. Throws Cancelled.
bool poll_until(std::span<pollfd> descriptors, const Deadline& deadline);
// Throws Cancelled.
void sleep_for(double seconds);

}  // namespace winnow::base
