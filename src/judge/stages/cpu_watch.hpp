#pragma once

#include <optional>
#include <string_view>

#include "judge/result/finding.hpp"

namespace winnow::judge {

// Notices other work on the CPU's cores. It can slow one process for a whole timing and spare the other, and
// pairing the blocks does not cancel that.
class CpuWatch {
 public:
  explicit CpuWatch(int cores) : cores_(cores) {}

  // Takes the text of /proc/loadavg, read while the workers are stopped.
  void note(std::string_view load);
  std::optional<Finding> finding() const;

 private:
  int cores_;
  int looks_ = 0;
  long others_ = 0;
};

}  // namespace winnow::judge
