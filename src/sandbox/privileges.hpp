#pragma once

#include "sandbox/policy.hpp"

namespace winnow::sandbox {

// Gives up every capability that the policy does not need, and sets no_new_privs, under which exec gives none
// back, not even to root. False if the kernel refused.
bool drop_privileges(const Policy& policy);

}  // namespace winnow::sandbox
