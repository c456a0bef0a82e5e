#include "judge/stages/cpu_watch.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/text.hpp"
#include "judge/result/failure.hpp"

namespace winnow::judge {

void CpuWatch::note(std::string_view load) {
  const auto fields = base::split(load, ' ');  // The fourth is "running/all".
  int running = 0;
  if (fields.size() < 4 || std::from_chars(fields[3].begin(), fields[3].end(), running).ec != std::errc{})
    return;
  ++looks_;
  others_ += running - 2;  // This thread, and the reference worker, which may not be asleep yet.
}

std::optional<Finding> CpuWatch::finding() const {
  if (looks_ == 0 || 4 * others_ < static_cast<long>(looks_) * cores_) return std::nullopt;
  return warning(Code::CpuBusy,
                 fmt::format("other work was running on the {} cores during timing, so the speedup may be "
                             "off by more than its interval says",
                             cores_));
}

}  // namespace winnow::judge
