#pragma once

#include "sandbox/landlock.hpp"
#include "sandbox/mounts.hpp"

namespace winnow::sandbox {

// Installs a seccomp filter for what the layers already in force leave open. False if the kernel refused.
bool apply_syscall_filter(LandlockAbi landlock, const Isolation& isolation, const Policy& policy);

}  // namespace winnow::sandbox
