#include "base/json_fields.hpp"
#include "base/text.hpp"
#include "measure/call_timer.hpp"

namespace winnow::measure {
namespace {

void require_possible(std::initializer_list<double> microseconds) {
  constexpr double kYear = 3e13;
  for (const double value : microseconds) {
    if (!(value >= 0 && value < kYear)) throw base::FieldError("an impossible time");
  }
}

}  // namespace

void Activity::check_fields() {
  constexpr std::size_t kLongestName = 600;
  name = base::shorten(name, kLongestName);
  require_possible({start_us, duration_us});
}

void CallRecord::check_fields() const {
  require_possible({busy_us, kernel_us, host_us});
  if (host_us == 0) throw base::FieldError("a call that took no time");
}

}  // namespace winnow::measure
