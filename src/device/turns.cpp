#include "device/turns.hpp"

#include <algorithm>

#include "base/cancel.hpp"
#include "base/waiting.hpp"

namespace winnow::device {
namespace {

constexpr double kLookSeconds = 0.05;  // At the clock, and whether the wait is cancelled.
constexpr std::string_view kOthersAreTimed = "the device: other candidates are being timed";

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

Turns::Seat Turns::begin_use(bool is_long) {
  std::unique_lock lock(mutex_);
  for (base::Wait waiting; !admits_users();) {
    waiting.go_on(kOthersAreTimed, lock);
    ++waiting_users_;
    waiting_long_users_ += is_long ? 1 : 0;
    wait(lock, kLookSeconds);
    waiting_long_users_ -= is_long ? 1 : 0;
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
bool Turns::may_measure() {
  if (queue_.front().of_this_phase) return true;
  const auto is_impatient = [&](const Measurement& one) {
    return std::min(one.waiting.seconds(), open_for_.seconds()) > one.patience;
  };
  if ((users_.empty() && is_silent()) || std::ranges::any_of(queue_, is_impatient)) close();
  if (!closed_ || !users_.empty()) return false;
  for (Measurement& one : queue_) one.of_this_phase = true;
  return true;
}

void Turns::begin_measurement(double patience) {
  std::unique_lock lock(mutex_);
  const auto place = queue_.insert(queue_.end(), {.patience = std::min(patience, patience_.open)});
  const base::OnUnwind leave([&] {
    if (!lock) lock.lock();
    leave_queue(place);
  });
  for (base::Wait waiting; place != queue_.begin() || !may_measure();) {
    waiting.go_on(users_.empty() ? kOthersAreTimed : "the device: other candidates or problems are running",
                  lock);
    wait(lock, place == queue_.begin() ? std::min(patience_.silence, kLookSeconds) : kLookSeconds);
  }
}

int Turns::waiting() {
  const std::lock_guard lock(mutex_);
  return waiting_users_ - waiting_long_users_ + std::max(static_cast<int>(queue_.size()) - 1, 0);
}

bool Turns::is_idle() {
  const std::lock_guard lock(mutex_);
  return users_.empty() && queue_.empty() && is_silent();
}

void Turns::leave_queue(std::list<Measurement>::iterator place) {
  const bool of_this_phase = place->of_this_phase;
  queue_.erase(place);
  if (queue_.empty() || (of_this_phase && !queue_.front().of_this_phase)) {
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
