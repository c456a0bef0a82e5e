#pragma once

#include <vector>

#include "sandbox/grants.hpp"

namespace winnow::sandbox {

// What one version of the kernel's Landlock interface can refuse.
struct LandlockAbi {
  int version = 0;  // 0: no Landlock.

  static LandlockAbi of_this_kernel();

  bool covers_files() const { return version >= 1; }
  bool covers_truncation() const { return version >= 3; }
  bool covers_signals() const { return version >= 6; }
  bool covers_unix_sockets() const { return version >= 9; }
};

// Leaves the calling thread only these paths. False if the kernel refused; nothing is restricted then.
bool apply_landlock(LandlockAbi abi, const std::vector<Grant>& grants, bool leave_sockets);

}  // namespace winnow::sandbox
