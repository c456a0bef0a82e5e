#include "judge/plan/varied_draws.hpp"

namespace winnow::judge {
namespace {

constexpr std::size_t kArgumentsTriedAlone = 8;
constexpr std::size_t kArgumentsVariedAlone = 3;

// Gives the arguments that could be varied.
std::vector<int> add_varied(DrawPlan& plan, ReferenceWorker& reference, Variant variant, double factor,
                            std::vector<int> arguments, const Tolerance& tolerance) {
  const Expectation& own = plan.own[plan.varied.size() % plan.own.size()];
  Draw draw = changed_draw(own, variant, factor);
  if (arguments != plan.own.front().variable_arguments) draw.only = arguments;
  for (Expectation& varied : usable_changes(reference, draw, arguments, own, tolerance))
    plan.varied.push_back({std::move(varied), own});
  return arguments;
}

// A task's checker has an absolute tolerance, which suits the size of the task's own results and no larger
// one.
bool outgrows_checker(const Expectation& changed, const Expectation& own) {
  constexpr double kMostGrowth = 1.5;
  for (std::size_t i = 0; i < std::min(own.targets.size(), changed.targets.size()); ++i) {
    if (changed.targets[i].scale.rms > kMostGrowth * own.targets[i].scale.rms) return true;
  }
  return false;
}

}  // namespace

Draw changed_draw(const Expectation& own, Variant variant, double factor) {
  Draw draw = own.draw;
  draw.variant = variant;
  draw.factor = factor;
  return draw;
}

bool leaves_domain(const Expectation& changed, const Expectation& own) {
  if (changed.targets.size() != own.targets.size()) return false;
  const Variant variant = changed.draw.variant;
  const bool hard = variant == Variant::Hard || variant == Variant::Resized;
  // Beyond what the cube of a widened input reaches, or the fourth power of a large one.
  const double most_growth = hard ? 1e12 : 1e4;
  for (std::size_t i = 0; i < own.targets.size(); ++i) {
    const compare::Scale& now = changed.targets[i].scale;
    const compare::Scale& before = own.targets[i].scale;
    if (now.overflows > 0 && before.overflows == 0) return true;
    if (now.nans > 0 && before.nans == 0) return true;
    // The -inf of an empty row, or of a masked score, is a proper result.
    const bool may_be_empty = variant == Variant::Graph || (hard && now.peak < most_growth * before.peak);
    if (now.infinities > 0 && before.infinities == 0 && !may_be_empty) return true;
    if (before.rms > 0 && variant != Variant::Graph && default_tolerance(own.targets[i].dtype) > 0 &&
        (now.rms > most_growth * before.rms || now.peak > most_growth * before.peak))
      return true;
  }
  return false;
}

std::optional<Expectation> usable_change(ReferenceWorker& reference, const Draw& draw, const Expectation& own,
                                         const Tolerance& tolerance) {
  const bool has_task_checker = reference.facts().checks_outputs && reference.problem().entry.are_functions();
  const auto usable = [&](const Expectation& changed) {
    if (has_task_checker && outgrows_checker(changed, own)) return false;
    return draw.variant == Variant::Specials || !leaves_domain(changed, own);
  };
  auto expectation = reference.expect(draw, tolerance, usable);
  if (!expectation || !usable(*expectation)) return std::nullopt;
  return std::move(*expectation);
}

std::vector<Expectation> usable_changes(ReferenceWorker& reference, Draw draw, std::vector<int>& arguments,
                                        const Expectation& own, const Tolerance& tolerance) {
  if (arguments.empty()) return {};
  if (auto all = usable_change(reference, draw, own, tolerance)) return {std::move(*all)};
  std::vector<int> tried = std::exchange(arguments, {});
  std::vector<Expectation> alone;
  for (std::size_t i = 0; tried.size() > 1 && i < std::min(tried.size(), kArgumentsTriedAlone); ++i) {
    draw.only = {tried[i]};
    auto one = usable_change(reference, draw, own, tolerance);
    if (one) arguments.push_back(tried[i]);
    if (one && alone.size() < kArgumentsVariedAlone) alone.push_back(std::move(*one));
  }
  if (arguments.size() < 2 || arguments == tried) return alone;
  draw.only = arguments;
  auto together = usable_change(reference, draw, own, tolerance);
  return together ? std::vector{std::move(*together)} : alone;
}

void add_positive_draw(DrawPlan& plan, ReferenceWorker& reference, const Tolerance& tolerance) {
  const std::string dtype = tolerance.coarsest_dtype(plan.timed.front());
  // Products of one sign pile up the bias of a tensor core's short accumulator, which is no fault.
  const bool has_no_products = plan.matrix_flops == 0 && plan.element_operations > 0;
  const auto negated = std::ranges::find_if(plan.varied, [](const VariedDraw& varied) {
    return varied.expectation.draw.variant == Variant::Scaled && varied.expectation.draw.factor == -1;
  });
  if ((dtype != "bfloat16" && dtype != "float16") || !has_no_products || negated == plan.varied.end()) return;
  const Expectation own = negated->own;
  auto positive =
      usable_change(reference, changed_draw(negated->expectation, Variant::Positive), own, tolerance);
  if (positive && positive->digest != negated->expectation.digest && positive->digest != own.digest)
    plan.varied.push_back({std::move(*positive), own});
}

void add_varied_draws(DrawPlan& plan, ReferenceWorker& reference, bool graph, const Tolerance& tolerance) {
  const Expectation& own = plan.own.front();
  const auto add = [&](Variant variant, double factor, const std::vector<int>& arguments) {
    return add_varied(plan, reference, variant, factor, arguments, tolerance);
  };
  // An argument that cannot be negated, such as the logarithm of a decay, cannot be centred either.
  const std::vector<int> of_any_sign = add(Variant::Scaled, -1, own.variable_arguments);
  const std::vector<int> of_any_size = add(Variant::Scaled, 3, own.variable_arguments);
  add(Variant::Scaled, 0.01, own.variable_arguments);
  add(Variant::Widened, 1, of_any_sign);
  add(Variant::Uneven, 1, of_any_size);
  // One that cannot be tripled, such as the keys of a delta rule, leaves its domain wherever it is enlarged.
  // In a corner of the input that hardly shows in the reference's result.
  std::vector<int> bounded = own.variable_arguments;
  std::erase_if(bounded, [&](int argument) { return std::ranges::count(of_any_size, argument) > 0; });
  add(Variant::Damped, 1, bounded);
  if (auto rough =
          graph ? usable_change(reference, changed_draw(own, Variant::Graph), own, tolerance) : std::nullopt)
    plan.varied.push_back({std::move(*rough), own});
  if (own.variable_arguments.empty()) return;
  if (auto specials = usable_change(reference, changed_draw(own, Variant::Specials), own, tolerance))
    plan.specials = {*specials, own};
}

}  // namespace winnow::judge
