#include "device/turns.hpp"

#include <algorithm>

#include "base/cancel.hpp"
#include "base/errors.hpp"

namespace winnow::device {
namespace {

constexpr double kLookSeconds = 0.05;  // At the clock, and whether the wait is cancelled.

}  // namespace

void Turns::wait(std::unique_lock<std::mutex>& lock, double seconds) {
  changed_.wait_for(lock, base::Seconds(seconds));
}

// A kernel that hangs keeps the measurements waiting whatever the others do, so they may as well go on. That
// holds only for those who were there at closing time, or else a stream of such kernels would never end. Nor
// does it hold for one that is about to give way: those who have just done so would come straight back.
bool Turns::admits_users() const {
  const auto stays = [](const User& user) { return user.before_closing && !user.can_give_way; };
  return !closed_ || (closed_for_.seconds() > patience_.drain && std::ranges::any_of(users_, stays));
}

bool Turns::is_silent() const { return waiting_users_ == 0 && silent_from_.passed(); }

void Turns::close() {
  if (closed_) return;
  closed_ = true;
  closed_for_ = {};
  for (User& user : users_) user.before_closing = true;
}

Turns::Seat Turns::begin_use() {
  std::unique_lock lock(mutex_);
  while (!admits_users()) {
    base::throw_if_cancelled();
    ++waiting_users_;
    wait(lock, kLookSeconds);
    --waiting_users_;
  }
  return users_.insert(users_.end(), {.before_closing = !closed_});
}

void Turns::end_use(Seat seat) noexcept {
  const std::lock_guard lock(mutex_);
  users_.erase(seat);
  silent_from_ = base::Deadline::after(patience_.silence);
  if (closed_ && users_.empty()) changed_.notify_all();
}

bool Turns::offer_to_give_way(Seat seat) {
  const std::lock_guard lock(mutex_);
  seat->can_give_way = true;
  if (queue_.empty() || !(closed_ || is_silent())) return false;
  if (!std::ranges::all_of(users_, &User::can_give_way)) return false;
  close();
  return true;
}

void Turns::withdraw_offer(Seat seat) {
  const std::lock_guard lock(mutex_);
  seat->can_give_way = false;
}

// For the first in the queue.
bool Turns::may_measure(const base::Stopwatch& waiting) {
  if (queue_.front()) return true;
  if ((users_.empty() && is_silent()) || std::min(waiting.seconds(), open_for_.seconds()) > patience_.open)
    close();
  if (!closed_ || !users_.empty()) return false;
  std::ranges::fill(queue_, true);
  return true;
}

void Turns::begin_measurement() {
  const base::Stopwatch waiting;
  std::unique_lock lock(mutex_);
  const auto place = queue_.insert(queue_.end(), false);
  while (place != queue_.begin() || !may_measure(waiting)) {
    if (base::cancelled()) {
      leave_queue(place);
      throw base::Cancelled();
    }
    wait(lock, place == queue_.begin() ? std::min(patience_.silence, kLookSeconds) : kLookSeconds);
  }
}

void Turns::leave_queue(std::list<bool>::iterator place) {
  const bool of_this_phase = *place;
  queue_.erase(place);
  if (queue_.empty() || (of_this_phase && !queue_.front())) {
    closed_ = false;
    open_for_ = {};
  }
  changed_.notify_all();
}

void Turns::end_measurement() noexcept {
  const std::lock_guard lock(mutex_);
  leave_queue(queue_.begin());
}

}  // namespace winnow::device
