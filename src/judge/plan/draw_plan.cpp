#include "judge/plan/draw_plan.hpp"

#include "base/random.hpp"
#include "judge/plan/audit.hpp"
#include "judge/plan/own_draws.hpp"
#include "judge/plan/ranged_draws.hpp"
#include "judge/plan/varied_draws.hpp"

namespace winnow::judge {
namespace {

// For a problem that draws its own sizes, so that all candidates are timed on the same ones.
constexpr std::uint64_t kPublicSeed = 42;
constexpr std::size_t kPlannedTimedDraws = 4;

std::optional<Expectation> nominal_draw(ReferenceWorker& reference, const DrawPlan& plan, std::uint64_t seed,
                                        const Tolerance& tolerance) {
  auto expectation = reference.expect(
      {.seed = seed, .nominal = true, .weights = plan.weights[0], .input_set = plan.input_set}, tolerance);
  return expectation ? std::optional(std::move(*expectation)) : std::nullopt;
}

// Timed draws must differ in their values and in nothing else: a new shape could cost a candidate a
// compilation. Where new seeds do not give that, the first is rescaled by secret factors.
Draw like_timed(const DrawPlan& plan, std::size_t index, bool rescaled) {
  constexpr double kSeeds = 0x1p48;
  const std::uint64_t seed = base::derive_seed(plan.seed, "timed", index);
  if (rescaled)
    return changed_draw(plan.timed.front(), Variant::Scaled,
                        0.99 - 0.24 * static_cast<double>(seed) / kSeeds);
  return {.seed = seed, .nominal = true, .weights = plan.weights[0], .input_set = plan.input_set};
}

bool is_new_and_alike(const Expectation& next, const Expectation& first) {
  return next.signature == first.signature && next.digest != first.digest &&
         !(next.draw.variant == Variant::Scaled && leaves_domain(next, first));
}

void add_timed_draws(DrawPlan& plan, ReferenceWorker& reference, const Tolerance& tolerance) {
  const auto add_others = [&] {
    while (plan.timed.size() < kPlannedTimedDraws) {
      auto next = reference.expect(like_timed(plan, plan.timed.size(), plan.timed_by_rescaling), tolerance);
      if (!next || !is_new_and_alike(*next, plan.timed.front())) return;
      plan.timed.push_back(std::move(*next));
    }
  };
  const auto first = nominal_draw(reference, plan, base::derive_seed(plan.seed, "timed", 0), tolerance);
  plan.timed = {first.value_or(plan.own.front())};
  if (first) add_others();
  if (plan.timed.size() == kPlannedTimedDraws) return;
  plan.timed_by_rescaling = true;
  plan.timed = {nominal_draw(reference, plan, kPublicSeed, tolerance).value_or(plan.timed.front())};
  add_others();
}

void add_own_draw(DrawPlan& plan, ReferenceWorker& reference, std::uint64_t seed, bool recorded,
                  const Tolerance& tolerance) {
  auto own = reference.expect(
      {.seed = seed, .weights = plan.weights[0], .input_set = plan.input_set, .recorded = recorded},
      tolerance);
  if (!own) throw blame_problem(own.error());
  plan.own.push_back(std::move(*own));
}

// A recorded shape has no sizes to choose among, and the first shape has shown how the weights are used.
DrawPlan plan_other_shape(ReferenceWorker& reference, const DrawPlan& first, int input_set,
                          const Options& options) {
  constexpr int kDraws = 2;
  const Tolerance tolerance(options);
  DrawPlan plan{first.seed, first.facts, first.weights, first.inventories, first.kinds};
  plan.input_set = input_set;
  for (int i = 0; i < std::min(kDraws, options.trials); ++i) {
    add_own_draw(plan, reference, base::derive_seed(plan.seed, "shape", input_set * kDraws + i),
                 i == 0 && plan.facts.records_inputs, tolerance);
  }
  if (options.draws == Draws::All) add_varied_draws(plan, reference, false, tolerance);
  if (!plan.is_timed()) {
    plan.timed = {plan.own.back()};
    return plan;
  }
  add_timed_draws(plan, reference, tolerance);
  audit_plan(reference, plan, tolerance);
  return plan;
}

}  // namespace

InstanceSpec DrawPlan::instance(std::size_t index) const {
  return {weights[index], inventories[index], kinds,
          index == 0 ? std::nullopt : std::optional(base::derive_seed(seed, "perturbation"))};
}

Work DrawPlan::work(const Tolerance& tolerance) const {
  const Expectation& draw = timed.front();
  std::uint64_t written = 0;
  for (const Target& target : draw.targets) written += target.rank == 0 ? target.bytes : 0;
  return {draw.input_bytes + inventories[0].bytes + written, matrix_flops, tolerance.coarsest_dtype(draw),
          written, element_operations};
}

const DrawPlan& DrawPlan::timed_on(const std::string& inputs) const {
  const auto found = std::find_if(other_shapes.begin(), other_shapes.end(), [&](const DrawPlan& other) {
    return describe(other.timed.front().signature) == inputs;
  });
  return found != other_shapes.end() ? *found : *this;
}

double DrawPlan::reference_seconds() const {
  double seconds = 0;
  for (const Expectation& draw : own) seconds += draw.seconds;
  for (const Expectation& draw : ranged) seconds += draw.seconds;
  for (const VariedDraw& draw : varied) seconds += draw.expectation.seconds;
  for (const DrawPlan& other : other_shapes) seconds += other.reference_seconds();
  return seconds;
}

double DrawPlan::extra_timeout(const Options& options) const {
  return 3 * construction_seconds + options.timeout_scale * reference_seconds();
}

Expectation timed_draw(ReferenceWorker& reference, const DrawPlan& plan, std::size_t index,
                       const Tolerance& tolerance) {
  const Expectation& first = plan.timed.front();
  for (const bool rescaled : {plan.timed_by_rescaling, true}) {
    if (plan.timed.size() == 1) break;
    auto next =
        reference.expect_in_passing(like_timed(plan, kPlannedTimedDraws + index, rescaled), tolerance);
    if (!next || !is_new_and_alike(*next, first) || next->targets.size() != first.targets.size()) continue;
    next->borrow_errors(first);
    return std::move(*next);
  }
  return first;
}

std::vector<Expectation> second_instance_draws(ReferenceWorker& reference, const DrawPlan& plan,
                                               const Weights& weights, const Tolerance& tolerance) {
  constexpr std::size_t kDraws = 2;
  std::vector<Expectation> draws;
  if (plan.inventories[0].state.empty()) return draws;
  for (std::size_t i = 0; i < std::min(kDraws, plan.own.size()); ++i) {
    Draw draw = plan.own[i].draw;
    draw.weights = weights;
    if (auto expectation = usable_change(reference, draw, plan.own[i], tolerance))
      draws.push_back(std::move(*expectation));
  }
  return draws;
}

DrawPlan make_plan(ReferenceWorker& reference, const Options& options, std::uint64_t seed, bool training) {
  const Tolerance tolerance(options);
  DrawPlan plan{.seed = seed, .facts = reference.facts()};
  const base::Stopwatch constructing;
  for (std::size_t i = 0; i < plan.weights.size(); ++i) {
    plan.weights[i] = {base::derive_seed(seed, "weights", i), training};
    plan.inventories[i] = reference.ask(protocol::ListWeights{plan.weights[i]});
  }
  plan.construction_seconds = constructing.seconds();
  plan.kinds =
      ReferenceState(plan.inventories[0].state, plan.inventories[1].state, plan.facts.checks_buffers);

  OwnDraws own = choose_own_draws(reference, plan.weights[0], seed, options);
  plan.own = std::move(own.usable);
  if (plan.facts.records_inputs)
    add_own_draw(plan, reference, base::derive_seed(seed, "recorded"), true, tolerance);
  plan.signatures = std::move(own.signatures);
  plan.findings = std::move(own.findings);
  if (options.draws == Draws::All) add_varied_draws(plan, reference, own.graph, tolerance);
  add_timed_draws(plan, reference, tolerance);
  plan.signatures.push_back(plan.timed.front().signature);
  for (const VariedDraw& varied : plan.varied) plan.signatures.push_back(varied.expectation.signature);
  audit_plan(reference, plan, tolerance);
  add_positive_draw(plan, reference, tolerance);
  for (int input_set = 1; input_set < plan.facts.input_sets; ++input_set) {
    DrawPlan other = plan_other_shape(reference, plan, input_set, options);
    plan.signatures.push_back(other.timed.front().signature);
    add_new_findings(other.findings, plan.findings);
    plan.other_shapes.push_back(std::move(other));
  }
  if (options.draws == Draws::All) add_ranged_draws(plan, reference, tolerance);
  return plan;
}

}  // namespace winnow::judge
