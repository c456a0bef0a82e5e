#pragma once

#include <vector>

#include "device/specs.hpp"

namespace winnow::judge {

// Of the device's memory, CUDA contexts included. In a container the driver may know processes by other ids:
// then it is `known_bytes` and a typical context for each.
std::uint64_t bytes_held_by(const device::Specs& device, const std::vector<int>& processes,
                            std::uint64_t known_bytes);

// Whether little of it is free, or a winnow process has run out.
bool is_short_of_memory(const device::Specs& device);

}  // namespace winnow::judge
