#pragma once

#include "sandbox/landlock.hpp"
#include "sandbox/policy.hpp"

namespace winnow::sandbox {

// confine_self as on a kernel with that version of Landlock, which must not be newer than this kernel's.
Layers confine_self(const Policy& policy, LandlockAbi landlock);

}  // namespace winnow::sandbox
