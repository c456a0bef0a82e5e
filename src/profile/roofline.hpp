#pragma once

#include "profile/profile.hpp"

namespace winnow::profile {

// The whole call's place under the roofs.
struct RooflinePoint {
  double bytes = 0;  // Through DRAM where all kernels were counted, and else those that must move.
  double flops = 0;  // Matrix products by the reference's count; other work by the counters, if any.
  bool counted = false;
};

RooflinePoint roofline_point(const Profile& profile);
// How the figures were got, in a sentence.
std::string method_of(const Profile& profile);

}  // namespace winnow::profile
