#include "judge/plan/own_draws.hpp"

#include "base/random.hpp"

namespace winnow::judge {
namespace {

constexpr std::size_t kMostProbes = 48;
constexpr std::size_t kProbesToCallSizesFixed = 6;
constexpr int kMostFailures = 24;

struct Probe {
  Draw draw;
  Signature signature;
};

// The higher, the more a draw is wanted.
using Preference = std::function<std::int64_t(const Signature&)>;

std::vector<Preference> size_preferences(const std::vector<Probe>& probes) {
  const auto odd_sizes = [](const Signature& signature) {
    const auto sizes = all_sizes(signature);
    return std::ranges::count_if(sizes, [](std::int64_t size) { return size % 2 == 1; });
  };
  std::vector<Preference> preferences{element_count, [](const Signature& s) { return -element_count(s); },
                                      odd_sizes};
  const auto first = all_sizes(probes.front().signature);
  for (const int sign : {1, -1}) {
    for (std::size_t d = 0; d < first.size(); ++d) {
      const auto size = [d](const Signature& signature) {
        const auto sizes = all_sizes(signature);
        return d < sizes.size() ? sizes[d] : 0;
      };
      if (std::ranges::all_of(probes, [&](const Probe& p) { return size(p.signature) == first[d]; }))
        continue;
      preferences.emplace_back([=](const Signature& signature) { return sign * size(signature); });
    }
  }
  return preferences;
}

class Chooser {
 public:
  Chooser(ReferenceWorker& reference, const Weights& weights, std::uint64_t seed, const Options& options)
      : reference_(reference), weights_(weights), seed_(seed), trials_(options.trials), tolerance_(options) {}

  OwnDraws choose() {
    probe_sizes();
    if (sizes_vary_) {
      for (const Preference& preference : size_preferences(probes_)) take_best(preference);
    }
    while (wants_more() && !probes_.empty()) take_probe(probes_.begin());
    // The nominal sizes are the last resort, for a reference that accepts no others.
    for (const bool nominal : {false, true}) {
      if (nominal) failures_allowed_ = failures_ + 3;
      while (wants_more() && (nominal || failures_ == 0)) take(next_draw(nominal));
    }
    if (result_.usable.empty()) throw blame_problem(*first_fault_);
    if (first_fault_) {
      result_.findings.push_back(skipped_warning());
    } else {  // Only then is it likely that the reference takes the sizes that were merely probed.
      for (const Probe& probe : probes_) result_.signatures.push_back(probe.signature);
    }
    return std::move(result_);
  }

 private:
  bool wants_more() const { return result_.usable.size() < trials_ && failures_ < failures_allowed_; }
  Draw next_draw(bool nominal) { return {base::derive_seed(seed_, "draw", drawn_++), nominal, weights_}; }

  // How many seeds are probed depends on the sizes, not on the clock, so that a seed always gives the same
  // draws.
  void probe_sizes() {
    const std::int64_t affordable_elements = std::int64_t{1} << (reference_.device().id.is_cuda() ? 30 : 24);
    std::int64_t elements = 0;
    for (std::size_t i = 0; i < (sizes_vary_ ? kMostProbes : kProbesToCallSizesFixed); ++i) {
      if (elements > (sizes_vary_ ? 8 : 1) * affordable_elements && i >= 2) break;
      const Draw draw = next_draw(false);
      const auto answer = reference_.draw_inputs(draw);
      if (!answer) {
        note_failure(answer.error(), "");
        continue;
      }
      probes_.push_back({draw, answer->signature});
      result_.graph = result_.graph || answer->graph;
      sizes_vary_ = sizes_vary_ || probes_.back().signature != probes_.front().signature;
      elements += element_count(probes_.back().signature);
    }
  }

  void take_best(const Preference& preference) {
    const auto merit = [&](const Probe& probe) { return preference(probe.signature); };
    while (wants_more() && !probes_.empty()) {
      const auto best = std::ranges::max_element(probes_, {}, merit);
      const auto as_good = [&](const Expectation& taken) {
        return preference(taken.signature) >= preference(best->signature);
      };
      if (std::ranges::any_of(result_.usable, as_good) || take_probe(best)) return;
    }
  }

  bool take_probe(std::vector<Probe>::iterator position) {
    const Probe probe = *position;
    probes_.erase(position);
    if (take(probe.draw, describe(probe.signature))) return true;
    if (sizes_vary_)
      std::erase_if(probes_, [&](const Probe& other) { return other.signature == probe.signature; });
    return false;
  }

  bool take(const Draw& draw, const std::string& inputs = "") {
    auto expectation = reference_.expect(draw, tolerance_);
    if (!expectation) {
      note_failure(expectation.error(), inputs);
      return false;
    }
    result_.signatures.push_back(expectation->signature);
    result_.usable.push_back(std::move(*expectation));
    return true;
  }

  void note_failure(const Fault& fault, const std::string& inputs) {
    if (fault.kind == Fault::Kind::OutOfMemory || fault.stage == Fault::Stage::Constructor)
      throw blame_problem(fault);
    // Each of these costs a new worker.
    failures_ += fault.fatal ? kMostFailures / 4 : 1;
    if (first_fault_) return;
    first_fault_ = fault;
    first_failed_inputs_ = inputs;
  }

  Finding skipped_warning() const {
    const std::string where = first_failed_inputs_.empty() ? "" : ", such as " + first_failed_inputs_;
    return warning(Code::ReferenceFails,
                   fmt::format("the reference fails on some of its own draws{}, so those were skipped: {}",
                               where, first_fault_->message),
                   "make the problem's forward accept all that its get_inputs() gives");
  }

  ReferenceWorker& reference_;
  const Weights& weights_;
  std::uint64_t seed_;
  std::size_t trials_;
  Tolerance tolerance_;

  std::uint64_t drawn_ = 0;
  std::vector<Probe> probes_;
  bool sizes_vary_ = false;
  int failures_ = 0;
  int failures_allowed_ = kMostFailures;
  std::optional<Fault> first_fault_;
  std::string first_failed_inputs_;
  OwnDraws result_;
};

}  // namespace

OwnDraws choose_own_draws(ReferenceWorker& reference, const Weights& weights, std::uint64_t seed,
                          const Options& options) {
  return Chooser(reference, weights, seed, options).choose();
}

}  // namespace winnow::judge
