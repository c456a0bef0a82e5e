#include "judge/stages/cpu_watch.hpp"

#include <charconv>

#include "base/text.hpp"

namespace winnow::judge {

void CpuWatch::note(std::string_view load) {
  const auto fields = base::split(load, ' ');  // The fourth is "running/all".
  int running = 0;
  if (fields.size() < 4 || std::from_chars(fields[3].begin(), fields[3].end(), running).ec != std::errc{})
    return;
  ++looks_;
  others_ += running - 2;  // This thread, and the reference worker, which may not be asleep yet.
}

double CpuWatch::doubt() const {
  constexpr double kThroughSharedCaches = 1.25;
  return looks_ == 0 || 4 * others_ < static_cast<long>(looks_) * cores_ ? 1 : kThroughSharedCaches;
}

}  // namespace winnow::judge
