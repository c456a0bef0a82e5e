#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "base/fields.hpp"

namespace winnow::measure {

struct Summary {
  double mean = 0;
  double median = 0;
  double std = 0;
  std::size_t samples = 0;
  double min = 0;
  double max = 0;
  WINNOW_FIELDS(mean, median, std, samples, min, max)
};

// Interpolates between neighbours. `values` must not be empty.
double quantile(std::vector<double> values, double share);
inline double median(const std::vector<double>& values) { return quantile(values, 0.5); }
Summary summarise(const std::vector<double>& values);
double standard_error(const Summary& summary);

enum class Outcome { Faster, Slower, Tie };
constexpr auto names(Outcome) { return std::array{"faster", "slower", "tie"}; }

// A ratio with its 95% confidence interval.
struct Ratio {
  double value = 1;
  double low = 1;
  double high = 1;
};

// The baseline's time over the candidate's, from the medians of blocks that ran side by side. Pairing cancels
// drift, and blocks rather than calls are the units because neighbouring calls share their noise.
// Needs two pairs or more.
Ratio paired_ratio(const std::vector<double>& baseline, const std::vector<double>& candidate);

// A tie, unless the whole interval lies outside 1 ± margin.
Outcome classify(const Ratio& speedup, double margin);

}  // namespace winnow::measure
