#include "judge/stages/hazards.hpp"

#include "base/text.hpp"
#include "judge/plan/resized_draws.hpp"
#include "judge/plan/varied_draws.hpp"
#include "judge/stages/correctness.hpp"

namespace winnow::judge {
namespace {

using protocol::HardChange;
using protocol::Use;
using Step = std::function<void(SandboxedModel&)>;  // Throws the Failure that is the hazard.

constexpr std::size_t kSuspectsTriedAlone = 6;

Code code_of(HardChange::Kind kind) {
  constexpr std::array kCodes{Code::HardValues,    Code::HardMask,     Code::HardIntegers,
                              Code::ConstantInput, Code::StridedInput, Code::MisalignedInput};
  return kCodes.at(static_cast<std::size_t>(kind));
}

struct HardUse {
  Use use;
  Code code;
  const char* occasion;
  const char* remedy;
};

constexpr std::array kHardUses{
    HardUse{Use::KeptResult, Code::ResultOverwritten, "a result does not survive the next calls",
            "return a new tensor from every call, or a copy of the one that you keep"},
    HardUse{Use::TwoForwards, Code::TwoForwards, "with a second forward pass before the backward pass",
            "keep what backward needs in its own ctx, not in the module or a shared workspace"},
    HardUse{Use::SecondBackward, Code::SecondBackward, "in a second backward pass over one graph",
            "leave the saved tensors as they are, and write the gradient into a new one"},
    HardUse{Use::OtherStream, Code::OtherStream, "on a stream other than the default one",
            "launch on the current stream: at::cuda::getCurrentCUDAStream()"},
    HardUse{Use::Graph, Code::GraphCapture, "captured in a CUDA graph, and replayed on new values",
            "launch on the current stream, and neither wait for the device nor read from it in forward"},
};

class HazardSearch {
 public:
  HazardSearch(LoadedCandidate& candidate, bool unharmed, const DrawPlan& plan, StoodUses& stood,
               const std::function<LoadedCandidate(const base::Source&)>& load)
      : first_(candidate),
        current_(unharmed ? &candidate : nullptr),
        plan_(plan),
        stood_(stood),
        load_(load) {}

  FoundHazards run() {
    const auto listed = reference_.try_ask(protocol::ListHardChanges{own_.run, plan_.timed.back().run});
    if (!listed) throw blame_problem(listed.error());
    for (const HardChange& change : listed->changes) try_change(change);
    try_sizes(*listed);
    for (const HardUse& use : kHardUses) try_use(use);
    try_new_weights();
    if (!untried_.empty())
      found_.notes.push_back(
          note(Code::HazardsNotTried,
               "for lack of memory or time, these were not tried: " + base::join(untried_, ", ")));
    return std::move(found_);
  }

 private:
  std::optional<Failure> fails(LoadedCandidate& loaded, const Step& step) const {
    auto failed = failure_of([&] {
      loaded.model().instance(plan_.instance(0));
      step(loaded.model());
    });
    if (failed && exit_status(failed->verdict) != 1) throw Failure(*failed);
    return failed;
  }

  LoadedCandidate& sound_worker() {
    if (current_ == nullptr) {
      another_.reset();
      current_ = &another_.emplace(load_(first_.source()));
      current_->model().treat_like(first_.model());
    }
    return *current_;
  }

  std::optional<Failure> fails(const Step& step) {
    auto failed = fails(sound_worker(), step);
    if (failed && failed->doubtful) {
      current_ = nullptr;
      failed = fails(sound_worker(), step);
    }
    // After a stray write, a failed launch or a broken capture, the process proves nothing more.
    if (failed && (failed->finding.code != Code::WrongOutput || first_.model().draws_other_random_numbers()))
      current_ = nullptr;
    return failed;
  }

  std::optional<Failure> fails_on(const Expectation& draw) {
    // A distribution takes many calls on each draw, which is too slow for a warning.
    return fails([&](SandboxedModel& model) {
      reject_if_wrong(options_.robust ? model.trial(draw, &own_, tolerance_)
                                      : model.call(draw, &own_, CallKind::Guarded, {}, tolerance_));
    });
  }

  // A use counts only where the problem's own model stands it. A failure may be chance, so it is not kept.
  bool reference_stands(Code use, const Step& step) const {
    if (stood_.has({use, options_.tolerance})) return true;
    const problem::EntryPoints& entry = reference_.problem().entry;
    LoadedCandidate control = load_({"control.py", fmt::format("from winnow_problem import {} as {}\n",
                                                               entry.reference, entry.candidate)});
    if (fails(control, step)) return false;
    stood_.add({use, options_.tolerance});
    return true;
  }

  std::string names_of(const std::vector<int>& arguments) const {
    std::vector<std::string> names;
    names.reserve(arguments.size());
    const protocol::Names& known = plan_.facts.argument_names;
    for (const int i : arguments)
      names.push_back(fmt::format("input {}{}", i, i < std::ssize(known) ? " (" + known[i] + ")" : ""));
    return base::join(names, ", ");
  }

  void report(Code code, const std::string& occasion, const Failure& failed, std::string remedy) {
    found_.hazards.push_back({code, Severity::Warning, occasion + ": " + failed.finding.message,
                              failed.finding.line, std::move(remedy)});
  }

  void leave_untried(Code code) { untried_.emplace_back(base::name_of(code)); }

  void try_change(const HardChange& change) {
    if (std::ranges::count(found_.hazards, change.remedy, &Finding::remedy) > 0) return;
    Draw draw = changed_draw(own_, Variant::Hard);
    draw.change = change.name;
    std::vector<int> arguments = draw.only = change.arguments;
    for (const Expectation& hard : usable_changes(reference_, draw, arguments, own_, tolerance_)) {
      auto failed = fails_on(hard);
      if (!failed) continue;
      std::vector<int> culprits = hard.draw.only;
      for (std::size_t i = 0; culprits.size() > 1 && i < std::min(culprits.size(), kSuspectsTriedAlone);
           ++i) {
        draw.only = {culprits[i]};
        const auto narrowed = usable_change(reference_, draw, own_, tolerance_);
        const auto alone = narrowed ? fails_on(*narrowed) : std::nullopt;
        if (alone) std::tie(failed, culprits) = std::pair(alone, draw.only);
      }
      return report(code_of(change.kind), names_of(culprits), *failed, change.remedy);
    }
  }

  void try_sizes(const protocol::HardChanges& listed) {
    const auto resized = ResizedDraws::of(reference_, own_, listed.resizable, tolerance_);
    if (!resized) return;
    const auto attempt = [&](Code code, const std::optional<Expectation>& draw, const char* remedy) {
      const auto failed = draw ? fails_on(*draw) : std::nullopt;
      if (!failed) return;
      if (failed->finding.code == Code::OutOfMemory ||
          (failed->verdict == Verdict::Timeout && draw->draw.rows > 1))
        return leave_untried(code);
      report(code, names_of(draw->draw.only), *failed, remedy);
    };
    attempt(Code::EmptyInput, resized->small(0),
            "return an empty result without a launch, and do not divide by a size");
    attempt(Code::SingleRow, resized->small(1),
            "take the sizes from the tensors, and mask the part of a tile that lies beyond them");
    if (!listed.may_grow) return;

    const auto attempt_large = [&](Code code, std::int64_t rows, const char* remedy) {
      if (!resized->can_afford(rows)) return leave_untried(code);
      SandboxedModel& model = sound_worker().model();
      // Others would run short of memory meanwhile.
      std::optional<device::DeviceLock> alone;
      if (resized->is_huge(rows)) alone.emplace(reference_.device(), device::DeviceLock::Purpose::Measure);
      const std::uint64_t held = reference_.held_bytes();
      const auto failed = failure_of([&] { attempt(code, resized->large(rows), remedy); });
      if (failed && failed->finding.code != Code::OutOfMemory) throw Failure(*failed);
      if (failed) leave_untried(code);
      if (model.worker().link().usable()) failure_of([&] { model.rest(); });
      reference_.trim(held);
    };
    attempt_large(
        Code::ManyRows, kManyRows,
        "take any number of rows, in gridDim.x or in a loop: gridDim.y and gridDim.z end at 65,535");
    const bool wants_huge = options_.robust || options_.warn_of == Hazards::All;
    if (wants_huge && !has_code(found_.hazards, Code::ManyRows))
      attempt_large(Code::HugeInput, resized->rows_for_huge(),
                    "compute offsets in 64 bits: int64_t, or tl.program_id(0).to(tl.int64)");
  }

  void try_use(const HardUse& hard) {
    const bool on_gpu = hard.use == Use::OtherStream || hard.use == Use::Graph;
    const bool of_gradients = hard.use == Use::TwoForwards || hard.use == Use::SecondBackward;
    if ((on_gpu && !reference_.device().gpu) || (of_gradients && !options_.backward)) return;
    const std::array draws{own_, plan_.timed.back()};
    const Step step = [&](SandboxedModel& model) {
      reject_if_wrong(model.call_as(hard.use, draws, tolerance_));
    };
    if (const auto failed = fails(step); failed && reference_stands(hard.code, step))
      report(hard.code, hard.occasion, *failed, hard.remedy);
  }

  // It comes last, since it uses up the first instance.
  void try_new_weights() {
    const State& state = plan_.inventories[1].state;
    if (std::ranges::none_of(state, &StateEntry::parameter)) return;
    const Step step = [&](SandboxedModel& model) {
      const SandboxedModel::Instance next = model.instance(plan_.instance(1));
      const SandboxedModel::Instance used = model.instance(plan_.instance(0));
      const auto can_be_written = [&](const StateEntry& entry) {
        const auto pair = std::ranges::find(next.pairing.pairs, entry.name, &Pair::reference);
        return !plan_.kinds.must_match(entry) || (pair != next.pairing.pairs.end() && pair->same_order);
      };
      const auto draws = second_instance_draws(reference_, plan_, next.weights, tolerance_);
      if (draws.empty() || !std::ranges::all_of(state, can_be_written)) return;
      reject_if_wrong(model.call(plan_.own.front(), nullptr, CallKind::Plain, {}, tolerance_));
      model.overwrite(used, next, plan_.instance(1));
      reject_if_wrong(model.trial(draws.front(), nullptr, tolerance_));
    };
    if (const auto failed = fails(step); failed && reference_stands(Code::StaleWeights, step))
      report(Code::StaleWeights, "after the weights were changed through .data", *failed,
             "read the parameters in every call: neither their address nor their version shows every change");
  }

  LoadedCandidate& first_;
  LoadedCandidate* current_;
  std::optional<LoadedCandidate> another_;
  const DrawPlan& plan_;
  StoodUses& stood_;
  const std::function<LoadedCandidate(const base::Source&)>& load_;
  ReferenceWorker& reference_ = first_.reference();
  const Options& options_ = first_.options();
  const Tolerance tolerance_{options_};
  const Expectation& own_ = plan_.timed.front();
  FoundHazards found_;
  std::vector<std::string> untried_;
};

}  // namespace

FoundHazards find_hazards(LoadedCandidate& candidate, bool unharmed, const DrawPlan& plan, StoodUses& stood,
                          const std::function<LoadedCandidate(const base::Source&)>& load) {
  return HazardSearch(candidate, unharmed, plan, stood, load).run();
}

}  // namespace winnow::judge
