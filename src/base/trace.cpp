#include "base/trace.hpp"

#include <cstdio>

#include "base/clock.hpp"
#include "base/files.hpp"

namespace winnow::base {

bool tracing() {
  static const bool enabled = environment_variable("WINNOW_TRACE").has_value();
  return enabled;
}

void trace(std::string_view what, double seconds) noexcept {
  if (!tracing()) return;
  const double now = Seconds(Clock::now().time_since_epoch()).count();
  std::fprintf(stderr, "winnow: %.5f %.*s %.2f ms\n", now - seconds, static_cast<int>(what.size()),
               what.data(), seconds * 1e3);
}

}  // namespace winnow::base
