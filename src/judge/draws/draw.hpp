// A draw names one set of inputs and weights in full, so that the reference worker can make it again at any
// time.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/fields.hpp"

namespace winnow::judge {

struct Weights {
  std::uint64_t seed = 0;
  bool training = true;
  std::vector<std::pair<std::string, std::uint64_t>> perturbed;  // Constant parameters, each with a seed.
  WINNOW_FIELDS(seed, training, perturbed)
};

enum class Variant { Own, Scaled, Widened, Uneven, Damped, Positive, Graph, Specials, Hard, Resized };
constexpr auto names(Variant) {
  return std::array{"own",      "scaled", "widened",  "uneven", "damped",
                    "positive", "graph",  "specials", "hard",   "resized"};
}

struct Draw {
  std::uint64_t seed = 0;
  bool nominal = false;  // Sizes as the problem writes them, without jitter.
  Weights weights;
  Variant variant = Variant::Own;
  double factor = 1;         // Of Scaled.
  std::vector<int> only;     // The arguments to vary, if not all.
  int input_set = 0;         // Which of the problem's INPUT_SETS, or with a `point`, of its INPUT_RANGES.
  bool recorded = false;     // The very values that the problem has recorded, whatever the seed.
  std::string change;        // Of Hard: "rows of zeros", or another that the reference worker has listed.
  std::int64_t rows = 0;     // Of Resized: the leading size.
  std::optional<int> point;  // In a range: its ends come first, then odd sizes and others.
  std::string chosen;        // What that comes to: "length = 37".

  // For the random numbers in forward. A candidate is told this one, and cannot work out the inputs from it.
  std::uint64_t call_seed() const;
  // "own", "negated", "times 3 (argument 1 only)", ...
  std::string label() const;

  void each_field(auto&& field) {
    WINNOW_EACH(seed, nominal, weights, variant, factor, only, input_set, recorded, change, rows, point);
    field("call_seed", call_seed());
  }
};

// One argument of forward.
struct Argument {
  std::string text;  // A tensor's dtype, or any other value.
  std::optional<std::vector<std::int64_t>> shape;
  bool strided = false;

  bool operator==(const Argument&) const = default;
  WINNOW_FIELDS(text, shape, strided)
};

using Signature = std::vector<Argument>;

// "int32[641], float32[640, 80], 0.5"
std::string describe(const Signature& signature);
// For each argument, the sizes seen over all draws: "float32[544..736, 64..88]".
std::vector<std::string> describe_ranges(const std::vector<Signature>& signatures);
// The sizes of all tensors in a row.
std::vector<std::int64_t> all_sizes(const Signature& signature);
std::int64_t element_count(const Signature& signature);

}  // namespace winnow::judge
