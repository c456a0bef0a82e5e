#include "base/cancel.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <utility>

#include "base/errors.hpp"

namespace winnow::base {
namespace {

constexpr double kCancelLatencySeconds = 0.05;

std::atomic<bool> signalled{false};
thread_local std::stop_token thread_token;

void note_signal(int /*number*/) { signalled = true; }

}  // namespace

void cancel_on_signals() {
  struct sigaction action {};
  action.sa_handler = note_signal;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  // nohup asks for SIGHUP to stay ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

CancelScope::CancelScope(std::stop_token token) : outer_(std::exchange(thread_token, std::move(token))) {}
CancelScope::~CancelScope() { thread_token = std::move(outer_); }

std::stop_token current_stop_token() { return thread_token; }
bool cancelled() { return signalled || thread_token.stop_requested(); }

void throw_if_cancelled() {
  if (cancelled()) throw Cancelled();
}

void run_until_given_up(const std::stop_token& giving_up, const std::function<void()>& work) {
  std::stop_source either;
  const std::stop_callback with_the_thread(current_stop_token(), [&] { either.request_stop(); });
  const std::stop_callback on_giving_up(giving_up, [&] { either.request_stop(); });
  try {
    const CancelScope scope(either.get_token());
    work();
  } catch (const Cancelled&) {
    throw_if_cancelled();
  }
}

bool poll_until(std::span<pollfd> descriptors, const Deadline& deadline) {
  while (true) {
    throw_if_cancelled();
    const double slice = std::clamp(deadline.seconds_left(), 0.0, kCancelLatencySeconds);
    const timespec wait{0, static_cast<long>(slice * 1e9)};
    const int ready = ppoll(descriptors.data(), descriptors.size(), &wait, nullptr);
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) throw_errno("poll");
    if (deadline.passed()) return false;
  }
}

void sleep_for(double seconds) { poll_until({}, Deadline::after(seconds)); }

}  // namespace winnow::base
