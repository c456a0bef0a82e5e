#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "device/specs.hpp"

namespace winnow::device {

// "Hopper (sm_90)", or "sm_NN" for one that winnow does not know.
std::string architecture_name(int major, int minor);

// What every multiprocessor can do at the GPU's highest clock. Under load the clock is often lower, which is
// why a data sheet may give less.
std::vector<Peak> dense_peaks(const GpuSpecs& gpu, std::string_view name);

}  // namespace winnow::device
