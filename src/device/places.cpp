#include "device/places.hpp"

#include <algorithm>

#include "base/cancel.hpp"
#include "base/waiting.hpp"

namespace winnow::device {
namespace {

constexpr base::Seconds kLookForCancellation{0.05};
// Of the memory, as divisors.
constexpr int kSmallShare = 16;
constexpr int kShareBesides = 4;

}  // namespace

int Places::jobs() {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(jobs_.size());
}

Places::Place::Place(Places& places, Company company, const void* kind) : places_(places) {
  std::unique_lock lock(places_.mutex_);
  job_ = places_.jobs_.insert(places_.jobs_.end(), {.alone = company == Company::None, .kind = kind});
  const base::OnUnwind give_up([&] {
    if (!lock) lock.lock();
    leave();
  });
  for (base::Wait wait; !may_enter();) {
    wait.go_on(places_.awaited_, lock);
    places_.changed_.wait_for(lock, kLookForCancellation);
  }
  for (Job& other : places_.jobs_) {
    if (other.inside) other.had_company = job_->had_company = true;
  }
  job_->inside = true;
}

Places::Place::~Place() {
  const std::lock_guard lock(places_.mutex_);
  leave();
}

void Places::Place::leave() {
  places_.jobs_.erase(job_);
  places_.changed_.notify_all();
}

bool Places::Place::may_enter() const {
  const auto first = places_.jobs_.begin();
  return job_ == first || (!job_->alone && std::distance(first, job_) < places_.count_ &&
                           std::none_of(first, job_, [](const Job& job) { return job.alone; }));
}

bool Places::Place::may_take(std::uint64_t bytes) const {
  // Or else a stream of small jobs would keep a large one waiting.
  if (std::any_of(places_.jobs_.begin(), job_, [](const Job& job) { return job.wants_bytes; })) return false;
  std::uint64_t taken = 0;
  for (const Job& job : places_.jobs_) taken += job.bytes;
  return taken == 0 || taken + bytes <= places_.bytes_;
}

bool Places::Place::may_take_besides(std::uint64_t bytes) const {
  std::uint64_t taken = 0;
  for (const Job& job : places_.jobs_) taken += job.bytes_besides;
  return bytes <= places_.bytes_ / kSmallShare && taken + bytes <= places_.bytes_ / kShareBesides;
}

void Places::Place::reserve(std::uint64_t bytes) {
  std::unique_lock lock(places_.mutex_);
  job_->bytes = job_->bytes_besides = 0;
  job_->wants_bytes = true;
  for (base::Wait wait; !may_take(bytes) && !may_take_besides(bytes);) {
    wait.go_on("memory on the device: other candidates hold it", lock);
    places_.changed_.wait_for(lock, kLookForCancellation);
  }
  (may_take(bytes) ? job_->bytes : job_->bytes_besides) = bytes;
  job_->wants_bytes = false;
  places_.changed_.notify_all();
}

bool Places::Place::is_among_other_kinds() const {
  const std::lock_guard lock(places_.mutex_);
  return std::ranges::any_of(places_.jobs_,
                             [&](const Job& job) { return job.inside && job.kind != job_->kind; });
}

bool Places::Place::had_company() const {
  const std::lock_guard lock(places_.mutex_);
  return job_->had_company;
}

}  // namespace winnow::device
