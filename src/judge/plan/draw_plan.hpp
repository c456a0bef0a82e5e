#pragma once

#include <array>
#include <vector>

#include "judge/workers/sandboxed_model.hpp"

namespace winnow::judge {

struct VariedDraw {
  Expectation expectation;
  Expectation own;  // The draw that it was made from.
};

// The draws on which a problem's candidates are judged. It follows from the problem, the seed and the options
// alone.
struct DrawPlan {
  std::uint64_t seed = 0;
  protocol::ProblemFacts facts;
  // Two instances of the model: the first as constructed, the second to have its constants perturbed.
  std::array<Weights, 2> weights;
  std::array<protocol::Inventory, 2> inventories;
  ReferenceState kinds;
  double construction_seconds = 0;  // Of both.

  std::vector<Expectation> own;     // Under the first weights.
  std::vector<Expectation> ranged;  // At points of the problem's INPUT_RANGES.
  std::vector<VariedDraw> varied;
  std::optional<VariedDraw> specials;
  // The first few of the timed draws, which all have one shape. Just one, if the problem gives no others.
  std::vector<Expectation> timed;
  bool timed_by_rescaling = false;

  std::vector<Signature> signatures;  // All that were seen, for the ranges of the sizes.
  std::uint64_t matrix_flops = 0;
  std::uint64_t element_operations = 0;
  Findings findings;

  int input_set = 0;
  std::vector<DrawPlan> other_shapes;  // One for each further entry of the problem's INPUT_SETS.

  bool is_timed() const { return input_set < facts.input_sets - facts.untimed_sets; }
  InstanceSpec instance(std::size_t index) const;
  // The least that a call on the timed sizes has to do.
  Work work(const Tolerance& tolerance) const;
  // This plan or one of `other_shapes`, by a timing's `inputs`.
  const DrawPlan& timed_on(const std::string& inputs) const;
  // What the reference's calls on the untimed draws took.
  double reference_seconds() const;
  // What a candidate gets beyond --timeout. It is not to blame for the time that the problem's weights take.
  double extra_timeout(const Options& options) const;
};

// Throws Failure.
DrawPlan make_plan(ReferenceWorker& reference, const Options& options, std::uint64_t seed, bool training);

// The draws for the second instance: the first own draws' sizes again, under other weights.
std::vector<Expectation> second_instance_draws(ReferenceWorker& reference, const DrawPlan& plan,
                                               const Weights& weights, const Tolerance& tolerance);

// One of the endless further draws on the timed sizes, each for a single timed call. It is the first of all
// again, if the problem gives no others.
Expectation timed_draw(ReferenceWorker& reference, const DrawPlan& plan, std::size_t index,
                       const Tolerance& tolerance);

}  // namespace winnow::judge
