#include "judge/draws/tolerance.hpp"

#include <limits>

namespace winnow::judge {
namespace {

struct FloatType {
  std::string_view name;
  double tolerance;
  double nudge;  // Well above the rounding of a sound kernel, and large enough to survive being stored.
  double epsilon;
};

// docs/measurements.md says how these were calibrated.
constexpr std::array<FloatType, 8> kFloatTypes{{
    {"float64", 1e-9, 1e-11, 0x1p-52},
    {"complex128", 1e-9, 1e-11, 0x1p-52},
    {"float32", 1e-4, 1e-5, 0x1p-23},
    {"complex64", 1e-4, 1e-5, 0x1p-23},
    {"tf32", 2.5e-3, 1e-3, 0x1p-10},
    {"float16", 2.5e-3, 1e-3, 0x1p-10},
    {"complex32", 2.5e-3, 1e-3, 0x1p-10},
    {"bfloat16", 2e-2, 8e-3, 0x1p-7},
}};

constexpr double kReferenceErrorFactor = 4;
constexpr double kCancelledErrorOverRms = 1000;
constexpr double kLeastShareOfOwnAllowance = 0.01;

FloatType float_type(std::string_view dtype) {
  const auto* found = std::ranges::find_if(kFloatTypes, [&](const auto& type) { return type.name == dtype; });
  return found != kFloatTypes.end() ? *found : FloatType{};
}

// Fast math flushes subnormal floats to zero. Where most of an output underflows, as a Gaussian's tails do,
// the rms says nothing of that. Half precision keeps its subnormals, and gets one step between them.
double underflow_error(std::string_view dtype) {
  if (dtype == "float16" || dtype == "complex32") return 0x1p-24;
  return dtype == "float64" || dtype == "complex128" ? std::numeric_limits<double>::min()
                                                     : std::numeric_limits<float>::min();
}

// An output that cancels to zero, such as the mean of normalised values, holds nothing but rounding errors,
// and another order of summation gives ten times as much. There the tolerance applies to the terms that
// cancelled, whose size is about the reference's error over epsilon.
double least_allowance(const Target& target, const FloatType& coarsest) {
  const double error = reference_error(target);
  const bool cancelled = error > kCancelledErrorOverRms * target.scale.rms;
  const double factor =
      std::max(kReferenceErrorFactor, cancelled ? coarsest.tolerance / coarsest.epsilon : 0);
  return std::max(factor * error, underflow_error(target.dtype));
}

}  // namespace

double reference_error(const Target& target) {
  return is_mostly_unstable(target) ? target.scale.max_error : target.scale.max_stable_error;
}

double default_tolerance(std::string_view dtype) { return float_type(dtype).tolerance; }

bool is_mostly_unstable(const Target& target) { return 100 * target.scale.unstable > target.count; }

std::string Tolerance::coarsest(const std::vector<std::string>& dtypes) const {
  std::string result;
  for (const std::string& dtype : dtypes) {
    const std::string effective = tf32_ && dtype == "float32" ? "tf32" : dtype;
    if (default_tolerance(effective) > default_tolerance(result)) result = effective;
  }
  return result;
}

std::string Tolerance::coarsest_dtype(const Expectation& expectation) const {
  std::vector<std::string> dtypes = expectation.dtypes;
  for (const Target& target : expectation.targets) dtypes.push_back(target.dtype);
  return coarsest(dtypes);
}

double Tolerance::relative(const Expectation& expectation) const {
  return chosen_.value_or(default_tolerance(coarsest_dtype(expectation)));
}

double Tolerance::relative(const Expectation& expectation, const Target& target) const {
  if (default_tolerance(target.dtype) == 0) return 0;
  return chosen_.value_or(default_tolerance(coarsest({coarsest(expectation.dtypes), target.dtype})));
}

bool Tolerance::is_looser_than_default(const Expectation& expectation) const {
  return relative(expectation) > default_tolerance(coarsest_dtype(expectation));
}

std::vector<compare::Allowance> Tolerance::allowances(const Expectation& expectation,
                                                      const Expectation* own) const {
  std::vector<compare::Allowance> result;
  for (const Target& target : expectation.targets) {
    const double t = relative(expectation, target);
    const bool exact = default_tolerance(target.dtype) == 0;
    const FloatType type = float_type(coarsest({coarsest(expectation.dtypes), target.dtype}));
    result.push_back({t, target.scale.rms, exact ? 0 : least_allowance(target, type)});
  }
  if (own == nullptr || own->targets.size() != result.size()) return result;
  const std::vector<compare::Allowance> usual = allowances(*own);
  for (std::size_t i = 0; i < result.size(); ++i) {
    result[i].floor = std::max(result[i].floor, kLeastShareOfOwnAllowance * usual[i].at(0));
  }
  return result;
}

bool Tolerance::needs_spread(const Expectation& expectation) const {
  return std::ranges::any_of(expectation.targets, [&](const Target& target) {
    const double t = relative(expectation, target);
    return t > 0 && kReferenceErrorFactor * target.scale.max_error > 10 * t * target.scale.rms;
  });
}

double Tolerance::nudge(const Expectation& expectation) const {
  return float_type(coarsest_dtype(expectation)).nudge;
}

}  // namespace winnow::judge
