#include "judge/stages/other_shapes.hpp"

#include "base/text.hpp"
#include "judge/sizes/knobs.hpp"

namespace winnow::judge {
namespace {

constexpr int kTrialsOfAShape = 2;
constexpr std::size_t kLongestReason = 300;

enum class ShapeChange {
  BatchOnly,  // Many a kernel is written for one width and any batch. This tells it from one for one shape.
  Odd,
  Smaller,
  Larger,
};

// Best first. The later ones are for sizes that heads, groups or windows must divide. `spread` differs from
// knob to knob, so that what was square no longer is.
std::vector<std::int64_t> unseen_values(ShapeChange change, std::int64_t value, std::int64_t spread) {
  spread = value >= 32 ? 2 * (spread % 4) : 0;
  switch (change) {
    case ShapeChange::BatchOnly:
      return {value > 4 ? (value / 2) | 1 : value + 1, value / 2};
    case ShapeChange::Odd:
      return {value > 3 ? ((value - 2) | 1) - spread : value + 1 + value % 2, value - 8, value - value / 4};
    case ShapeChange::Smaller:
      return {value / 8 * 2 + 2 + spread, value / 4, value / 2};
    case ShapeChange::Larger:
      return {((value + value / 4 + 1) | 1) + spread, value + 1, value + value / 4, value + value / 2,
              2 * value};
  }
  return {};
}

// Finds sizes on which the reference still works, within the memory at hand.
class ShapeFinder {
 public:
  ShapeFinder(Sizer& sizer, const problem::Problem& sized, const Options& options)
      : sizer_(sizer),
        problem_(sized),
        options_(options),
        memory_(sizer.memory_model(options)),
        knobs_(find_knobs(sizer.worker().rewrite(sized, {}).numbers, {})) {
    std::erase_if(knobs_, [](const Knob& knob) { return knob.kind == SizeKind::Count; });
    if (!knobs_.empty()) seen_ = sizer.worker().footprint(sized, options.mode);
  }

  // Empty if no size can be changed in that way.
  std::vector<std::string> settings(ShapeChange change) {
    Turned now{knobs_, seen_};
    for (std::size_t index = 0; index < knobs_.size(); ++index) {
      const Knob& knob = knobs_[index];
      const bool wanted =
          knob.kind == SizeKind::Batch || (change != ShapeChange::BatchOnly && knob.value > 4);
      if (wanted && now.knobs[index].value == knob.value) turn(now, index, change);
    }
    return settings_for(now.knobs, knobs_);
  }

 private:
  struct Turned {
    std::vector<Knob> knobs;
    Footprint footprint;
  };

  void turn(Turned& now, std::size_t index, ShapeChange change) {
    const std::int64_t old = knobs_[index].value;
    for (const std::int64_t value : unseen_values(change, old, static_cast<std::int64_t>(index))) {
      if (value < 1 || value == old) continue;
      for (std::vector<Knob>& knobs : turnings(now.knobs, index, value)) {
        const SizedProblem turned = sizer_.with(problem_, settings_for(knobs, knobs_));
        Footprint footprint = sizer_.worker().footprint(turned.problem, options_.mode, &problem_);
        if (!footprint.as_sound_as(seen_) || !has_room(footprint)) continue;
        // A constant that changes no tensor is a divisor or the like, and no size.
        if (differ(footprint, now.footprint)) now = {std::move(knobs), std::move(footprint)};
        return;
      }
    }
  }

  // A small --fit-mb should not rule out every larger size.
  bool has_room(const Footprint& footprint) const {
    const double allowed = options_.fit_mb ? 2 * memory_.budget() : memory_.budget();
    return memory_.need(footprint) <= std::max(allowed, memory_.need(seen_));
  }

  static bool differ(const Footprint& a, const Footprint& b) {
    return a.shapes != b.shapes || a.weights != b.weights || a.outputs != b.outputs;
  }

  Sizer& sizer_;
  const problem::Problem& problem_;
  const Options& options_;
  MemoryModel memory_;
  std::vector<Knob> knobs_;
  Footprint seen_;
};

OtherShape shape_result(std::vector<SizeChange> sizes, const Evaluation& checked) {
  OtherShape shape{std::move(sizes), checked.trials.empty() ? "" : checked.trials.back().inputs,
                   checked.verdict};
  if (!checked.correct() && !checked.findings.empty()) {
    const std::string& message = checked.findings.front().message;
    shape.reason = base::shorten(message.substr(0, message.find('\n')), kLongestReason);
  }
  return shape;
}

Generality try_shapes(Sizer& sizer, const SizedProblem& sized, const Options& options,
                      const CheckUnder& check, bool& found_any) {
  ShapeFinder finder(sizer, sized.problem, options);
  Generality generality;
  std::set<std::vector<std::string>> used{{}};
  for (const auto change :
       {ShapeChange::BatchOnly, ShapeChange::Odd, ShapeChange::Smaller, ShapeChange::Larger}) {
    const std::vector<std::string> settings = finder.settings(change);
    if (!used.insert(settings).second) continue;
    found_any = true;
    Options changed = options;
    changed.set = sized.settings;
    changed.set.insert(changed.set.end(), settings.begin(), settings.end());
    changed.fit = changed.vary_shapes = false;
    changed.fit_mb.reset();
    changed.trials = std::min(options.trials, kTrialsOfAShape);
    const Evaluation checked = check(changed);
    if (checked.verdict == Verdict::ProblemError || checked.verdict == Verdict::InfrastructureError) continue;
    if (!checked.correct()) generality.outcome = Reach::Specialised;
    generality.tried.push_back(shape_result(sizer.with(sized.problem, settings).changes, checked));
  }
  return generality;
}

}  // namespace

void try_other_shapes(Sizer& sizer, const problem::Problem& problem, const Options& options,
                      const CheckUnder& check, Evaluation& evaluation) {
  Options seeded = options;
  seeded.seed = evaluation.seed;
  bool found_any = false;
  const auto failed = failure_of([&] {
    Generality generality = try_shapes(sizer, sizer.apply(problem, options), seeded, check, found_any);
    if (!generality.tried.empty()) evaluation.other_shapes = std::move(generality);
  });
  if (evaluation.other_shapes) return;
  const std::string reason = failed ? failed->finding.message
                             : found_any
                                 ? "the reference fails on all the other sizes that were tried"
                                 : "none of the problem's module-level constants is a size that can change";
  evaluation.findings.push_back(note(Code::ShapesNotVaried, "no other shape was tried: " + reason));
}

}  // namespace winnow::judge
