#pragma once

#include <cstdint>
#include <functional>

namespace winnow::base {

// The cores that this process may use.
int usable_cores();

// Calls work(begin, end) on parts of [0, count) side by side, none shorter than `grain`. The threads end with
// the call, unlike a pool's, which would spin on a core while another process is being timed.
void parallel_ranges(std::uint64_t count, std::uint64_t grain,
                     const std::function<void(std::uint64_t, std::uint64_t)>& work);

}  // namespace winnow::base
