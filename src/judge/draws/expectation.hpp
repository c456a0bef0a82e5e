// What the judge knows of the reference's result on one draw. The tensors stay in the reference worker.
#pragma once

#include <string>
#include <vector>

#include "base/fields.hpp"
#include "compare/scale.hpp"
#include "judge/draws/draw.hpp"
#include "judge/draws/ranks.hpp"

namespace winnow::judge {

struct OutputHeader {
  std::string name;  // "output[0]"
  std::string dtype;
  std::vector<std::int64_t> shape;
  std::string device;  // "cpu" or "cuda".
  bool aliases_input = false;
  WINNOW_FIELDS(name, dtype, shape, device, aliases_input)
};

// A tensor to match: an output, a gradient, or an input or buffer that the reference changes.
struct Target {
  enum class Role { Output, Gradient, Buffer, Input };

  std::string name;
  std::string dtype;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  compare::Scale scale;
  Role role = Role::Output;
  int rank = 0;
  WINNOW_FIELDS(name, dtype, count, bytes, scale, role)

  // Whether more than 1% of the elements are unstable.
  bool is_mostly_unstable() const { return 100 * scale.unstable > count; }
  // Against float64, leaving out the few elements that jump.
  double reference_error() const { return is_mostly_unstable() ? scale.max_error : scale.max_stable_error; }
};

constexpr auto names(Target::Role) { return std::array{"output", "gradient", "buffer", "input"}; }

struct Expectation {
  Draw draw;
  std::string run;       // How requests name it.
  bool float64 = true;   // Whether it was asked for.
  bool nudged = false;   // The spread of each element is known.
  bool passing = false;  // One of the many that are each used once.
  bool huge = false;     // There is no room for float64 or the spread.

  Signature signature;
  std::vector<std::string> dtypes;      // Of the inputs, the weights, and the casts inside the reference.
  std::vector<int> variable_arguments;  // Those with floating-point data, as opposed to masks and indices.
  std::string digest;                   // Of the inputs' values.
  std::uint64_t input_bytes = 0;
  std::uint64_t exchange_bytes = 0;

  std::string structure;
  std::vector<OutputHeader> outputs;
  std::string input_layouts;  // After the call.
  std::vector<Target> targets;
  bool random = false;
  bool sums = true;                  // Unless each element of the result comes from a few of the inputs'.
  std::vector<std::string> carried;  // State that the call changed, to be restored before each.
  std::string inexact_because;       // Why there is no float64 result, if there is none.
  double seconds = 0;                // That the reference's call took.
  double float64_seconds = 0;
  std::uint64_t held_bytes = 0;  // By the worker, for all draws.

  WINNOW_FIELDS(signature, dtypes, variable_arguments, digest, input_bytes, exchange_bytes, structure,
                outputs, input_layouts, targets, random, sums, carried, inexact_because, seconds,
                float64_seconds, held_bytes)
  void mark_with_rank(int rank);
  // For a draw without a float64 run: the reference's own error is much the same as on another of its kind.
  void borrow_errors(const Expectation& alike);
  auto merging() {
    return std::tuple{alike(signature, dtypes, variable_arguments, digest, input_bytes, inexact_because),
                      by_rank(structure, input_layouts), appended(outputs, targets, carried),
                      largest(exchange_bytes, random, sums, seconds, float64_seconds, held_bytes)};
  }
};

std::string describe(const OutputHeader& header);

}  // namespace winnow::judge
