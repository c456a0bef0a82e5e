#include "base/clock.hpp"

#include <fmt/chrono.h>

namespace winnow::base {

std::string utc_timestamp() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

}  // namespace winnow::base
