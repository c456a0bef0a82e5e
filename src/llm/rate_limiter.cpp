#include "llm/rate_limiter.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "base/errors.hpp"
#include "base/file_lock.hpp"
#include "base/unique_fd.hpp"

namespace winnow::llm {
namespace {

constexpr double kWindowSeconds = 60;

struct Booking {
  double time = 0;
  std::int64_t tokens = 0;
};

// Holds the lock for as long as it lives.
class Ledger {
 public:
  explicit Ledger(const base::Path& path) {
    std::filesystem::create_directories(path.parent_path());
    file_.reset(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!file_) base::throw_errno("cannot open " + path.string());
    base::wait_for_file_lock(file_.get(), LOCK_EX, path.string());
    const std::string bytes = base::try_read_file(path).value_or("");
    bookings.resize(bytes.size() / sizeof(Booking));
    if (!bookings.empty()) std::memcpy(bookings.data(), bytes.data(), bookings.size() * sizeof(Booking));
  }

  void save() {
    const std::size_t size = bookings.size() * sizeof(Booking);
    base::write_all(file_.get(), {reinterpret_cast<const char*>(bookings.data()), size});
    if (::ftruncate(file_.get(), static_cast<off_t>(size)) != 0)
      base::throw_errno("cannot save the rate limit");
  }

  std::vector<Booking> bookings;

 private:
  base::UniqueFd file_;
};

}  // namespace

RateLimiter::RateLimiter(base::Path ledger, std::optional<int> requests_per_minute,
                         std::optional<int> tokens_per_minute)
    : ledger_(std::move(ledger)),
      requests_per_minute_(requests_per_minute),
      tokens_per_minute_(tokens_per_minute) {}

double RateLimiter::book(std::int64_t tokens, double now) const {
  if (!requests_per_minute_ && !tokens_per_minute_) return 0;
  Ledger ledger(ledger_);
  auto& bookings = ledger.bookings;
  // Bookings far in the future are from before the clock was set back.
  std::erase_if(bookings, [now](const Booking& old) { return !(std::abs(now - old.time) < kWindowSeconds); });
  std::ranges::sort(bookings, std::greater(), &Booking::time);

  double requests = 1;
  double total = static_cast<double>(tokens);
  for (const Booking& booking : bookings) {
    requests += 1;
    total += static_cast<double>(booking.tokens);
    if ((requests_per_minute_ && requests > *requests_per_minute_) ||
        (tokens_per_minute_ && total > *tokens_per_minute_)) {
      return std::max(booking.time + kWindowSeconds - now, 0.001);
    }
  }
  bookings.push_back({now, tokens});
  ledger.save();
  return 0;
}

void RateLimiter::settle(double booked_at, std::int64_t estimate, std::int64_t tokens) const {
  if (!tokens_per_minute_) return;
  Ledger ledger(ledger_);
  for (Booking& booking : ledger.bookings) {
    if (booking.time != booked_at || booking.tokens != estimate) continue;
    booking.tokens = tokens;
    return ledger.save();
  }
}

}  // namespace winnow::llm
