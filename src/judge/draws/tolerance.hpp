// From an output's scale to its allowance. compare/rule.hpp applies that to each element.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "judge/draws/expectation.hpp"
#include "judge/result/options.hpp"

namespace winnow::judge {

// The relative tolerance t for a dtype, or 0 for one that is compared exactly.
double default_tolerance(std::string_view dtype);

class Tolerance {
 public:
  explicit Tolerance(const Options& options)
      : chosen_(options.tolerance), tf32_(options.precision == Precision::Tf32) {}

  // The coarsest floating-point type among the inputs, weights and outputs: "tf32", "float16", ...
  std::string coarsest_dtype(const Expectation& expectation) const;
  double relative(const Expectation& expectation) const;
  bool is_looser_than_default(const Expectation& expectation) const;

  // One for each target. A varied draw may shrink the outputs far more than a sound kernel's rounding errors,
  // so with `own` its allowance stays above 1% of that draw's.
  std::vector<compare::Allowance> allowances(const Expectation& expectation,
                                             const Expectation* own = nullptr) const;

  // Whether the reference's own error is so large that it may come from a few elements at a threshold, which
  // must not widen the allowance of all the others.
  bool needs_spread(const Expectation& expectation) const;
  // By how much of themselves the inputs are nudged.
  double nudge(const Expectation& expectation) const;

 private:
  double relative(const Expectation& expectation, const Target& target) const;
  std::string coarsest(const std::vector<std::string>& dtypes) const;

  std::optional<double> chosen_;
  bool tf32_;
};

// Against float64, leaving out the few elements that jump.
double reference_error(const Target& target);

// Whether more than 1% of the target's elements are unstable.
bool is_mostly_unstable(const Target& target);

}  // namespace winnow::judge
