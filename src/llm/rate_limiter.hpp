#pragma once

#include <cstdint>
#include <optional>

#include "base/files.hpp"

namespace winnow::llm {

// Limits requests and tokens over any 60 seconds. The last minute's requests are kept in a locked file, so
// that every thread and process which names the same file shares one allowance, and a killed one leaves
// nothing to clean up. Times are seconds since the epoch. Throws MachineError.
class RateLimiter {
 public:
  RateLimiter(base::Path ledger, std::optional<int> requests_per_minute,
              std::optional<int> tokens_per_minute);

  // Books a request and returns 0, or returns the seconds after which to ask again. One that is larger than
  // the whole allowance goes when the minute is otherwise empty.
  double book(std::int64_t tokens, double now) const;
  // Replaces the estimate of the request that was booked at `booked_at`.
  void settle(double booked_at, std::int64_t estimate, std::int64_t tokens) const;

 private:
  base::Path ledger_;
  std::optional<int> requests_per_minute_;
  std::optional<int> tokens_per_minute_;
};

}  // namespace winnow::llm
