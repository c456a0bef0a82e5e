// The speed of light: the least time in which a device could do a problem's work.
#pragma once

#include <array>
#include <string>

#include "judge/result/evaluation.hpp"
#include "measure/ceilings.hpp"

namespace winnow::judge {

enum class Floor { Launch, Memory, Compute };
constexpr auto names(Floor) { return std::array{"launch", "memory", "compute"}; }

struct LeastTime {
  double launch_us = 0;
  double memory_us = 0;
  double compute_us = 0;
  double bytes = 0;
  double bandwidth_gb_s = 0;
  double operations = 0;
  double peak_gflops = 0;
  // The candidate was quicker than the count allows, so the reference does more than it has to: it gathers a
  // few rows of a table, say. That count is then left out.
  bool overcounted = false;

  double us() const;
  Floor floor() const;
  // From 0 to 1.
  double sol(double measured_us) const;
};

// The keys of Ceilings::matrix_gflops that least_time() looks for.
std::vector<std::string> matrix_units(const Work& work);
LeastTime least_time(const Work& work, const Timing& timing, const measure::Ceilings& ceilings);

}  // namespace winnow::judge
