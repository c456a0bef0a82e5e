// confine_self with the choices that only the launcher and the tests make.
#pragma once

#include "sandbox/landlock.hpp"
#include "sandbox/policy.hpp"

namespace winnow::sandbox {

struct Circumstances {
  LandlockAbi landlock = LandlockAbi::of_this_kernel();  // No newer than the kernel's.
  // The process has no file open and is about to exec. Otherwise its descriptors and /proc/self/exe still
  // lead to the writable mounts, and read-only ones are not enough to protect a file's mode.
  bool starts_afresh = false;
};

Layers confine_self(const Policy& policy, const Circumstances& circumstances);

}  // namespace winnow::sandbox
