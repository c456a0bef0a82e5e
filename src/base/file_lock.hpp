#pragma once

#include <string_view>

namespace winnow::base {

// flock() with LOCK_SH or LOCK_EX, as a wait that can be cancelled. `name` is for the message of a
// MachineError.
void wait_for_file_lock(int descriptor, int operation, std::string_view name);

}  // namespace winnow::base
