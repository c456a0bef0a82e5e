#include "measure/statistics.hpp"

#include <cmath>
#include <numeric>

namespace winnow::measure {
namespace {

// The 97.5th percentile of Student's t.
double t_quantile(std::size_t degrees) {
  constexpr std::array kFirst = {12.706, 4.303, 3.182, 2.776, 2.571};
  if (degrees <= kFirst.size()) return kFirst.at(degrees - 1);
  const auto n = static_cast<double>(degrees);
  return 1.95996 + 2.37227 / n + 2.8225 / (n * n) + 2.556 / (n * n * n);  // Fisher's expansion.
}

}  // namespace

double quantile(std::vector<double> values, double share) {
  std::sort(values.begin(), values.end());
  const double position = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   position - std::floor(position));
}

Summary summarise(const std::vector<double>& values) {
  if (values.empty()) return {};
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const double deviation = count > 1 ? std::sqrt(squares / (count - 1)) : 0;
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  return {mean, median(values), deviation, values.size(), *least, *most};
}

double standard_error(const Summary& summary) {
  return summary.std / std::sqrt(static_cast<double>(std::max<std::size_t>(summary.samples, 1)));
}

Ratio paired_ratio(const std::vector<double>& baseline, const std::vector<double>& candidate) {
  std::vector<double> logs(baseline.size());
  for (std::size_t i = 0; i < logs.size(); ++i) logs[i] = std::log(baseline[i] / candidate[i]);
  std::sort(logs.begin(), logs.end());

  // A 20% trimmed mean with the Tukey-McLaughlin interval: a block that was disturbed moves neither.
  const std::size_t trimmed = logs.size() / 5;
  const std::size_t kept = logs.size() - 2 * trimmed;
  const double centre =
      std::accumulate(logs.begin() + trimmed, logs.end() - trimmed, 0.0) / static_cast<double>(kept);
  const double lowest = logs[trimmed];
  const double highest = logs[trimmed + kept - 1];
  for (double& value : logs) value = std::clamp(value, lowest, highest);
  const double standard_error = summarise(logs).std * std::sqrt(static_cast<double>(logs.size() - 1) /
                                                                static_cast<double>(kept * (kept - 1)));
  const double reach = t_quantile(kept - 1) * standard_error;
  return {std::exp(centre), std::exp(centre - reach), std::exp(centre + reach)};
}

Outcome classify(const Ratio& speedup, double margin) {
  if (speedup.low > 1 + margin) return Outcome::Faster;
  return speedup.high < 1 - margin ? Outcome::Slower : Outcome::Tie;
}

}  // namespace winnow::measure
