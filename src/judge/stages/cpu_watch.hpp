#pragma once

#include <string_view>

namespace winnow::judge {

// Notices other work on the CPU's cores. It can slow one process for a whole timing and spare the other, and
// pairing the blocks does not cancel that.
class CpuWatch {
 public:
  explicit CpuWatch(int cores) : cores_(cores) {}

  // Takes the text of /proc/loadavg, read while the workers are stopped.
  void note(std::string_view load);
  // The factor by which that may have moved a speedup.
  double doubt() const;

 private:
  int cores_;
  int looks_ = 0;
  long others_ = 0;
};

}  // namespace winnow::judge
