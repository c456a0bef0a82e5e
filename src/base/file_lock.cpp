#include "base/file_lock.hpp"

#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <string>

#include "base/cancel.hpp"
#include "base/errors.hpp"

namespace winnow::base {

void wait_for_file_lock(int descriptor, int operation, std::string_view name) {
  constexpr double kLongestPauseSeconds = 0.002;
  double pause = kLongestPauseSeconds / 32;  // Most holders are gone within microseconds.
  while (flock(descriptor, operation | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) throw_errno("cannot lock " + std::string(name));
    sleep_for(pause);
    pause = std::min(2 * pause, kLongestPauseSeconds);
  }
}

}  // namespace winnow::base
