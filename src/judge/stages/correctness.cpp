#include "judge/stages/correctness.hpp"

#include "base/text.hpp"
#include "judge/plan/audit.hpp"

namespace winnow::judge {
namespace {

const char* draw_remedy(const Draw& draw) {
  if (!draw.weights.perturbed.empty()) {
    return "read every parameter in each call: training changes even those that start as 1 or 0";
  }
  if (draw.variant == Variant::Uneven || draw.variant == Variant::Damped)
    return "let every element count, wherever it lies: no part of a sum may be skipped or estimated";
  if (draw.point) return "handle every size and position in the problem's INPUT_RANGES, odd ones too";
  if (draw.variant == Variant::Graph) return "handle rows of any length, from none to thousands of entries";
  return draw.variant == Variant::Own
             ? ""
             : "compute the same function for all values, not only for those that the problem draws";
}

// A call that has to be right.
CallResult require(LoadedCandidate& candidate, const Expectation& draw, const Expectation* own, CallKind kind,
                   const measure::CallPlan& plan) {
  CallResult result = candidate.model().call(draw, own, kind, plan, Tolerance(candidate.options()));
  reject_if_wrong(result);
  return result;
}

double time_of(const std::vector<measure::Activity>& activities, bool own) {
  double microseconds = 0;
  for (const measure::Activity& activity : activities) {
    if (activity.own == own) microseconds += activity.duration_us;
  }
  return microseconds;
}

CallResult traced_call(LoadedCandidate& candidate, const Expectation& draw) {
  return require(candidate, draw, nullptr, CallKind::Traced,
                 {.cold_cache = !candidate.options().warm_cache, .list_activities = true});
}

// Other work on the machine can make one of PyTorch's operators take many times as long, and never less long.
void keep_least_disturbed(std::vector<measure::Activity>& activities, LoadedCandidate& candidate,
                          const DrawPlan& plan) {
  constexpr int kFurtherTraces = 7;
  for (int i = 0; i < kFurtherTraces; ++i) {
    const Expectation draw = timed_draw(candidate.reference(), plan, candidate.model().timed_draws_used++,
                                        Tolerance(candidate.options()));
    std::vector<measure::Activity> again = traced_call(candidate, draw).record.activities;
    // Or a candidate would be judged by a path that it seldom takes.
    const bool ran_the_same =
        std::ranges::equal(again, activities, {}, &measure::Activity::name, &measure::Activity::name);
    if (ran_the_same && time_of(again, false) < time_of(activities, false)) activities = std::move(again);
  }
}

// Runs the trials, and keeps their totals.
class Trials {
 public:
  Trials(LoadedCandidate& candidate, const DrawPlan& plan, Checked& checked)
      : candidate_(candidate),
        checked_(checked),
        is_weak_(has_code(plan.findings, Code::WeakProblem) || plan.facts.checks_outputs) {}

  void run(const Expectation& expectation, const Expectation* own = nullptr) {
    const Tolerance tolerance(candidate_.options());
    checked_.trials.push_back(
        {expectation.draw.label(), expectation.draw.seed, describe(expectation.signature)});
    const CallResult result = candidate_.model().trial(expectation, own, tolerance);
    add(result, own == nullptr);
    reject_if_wrong(result);
    checked_.trials.back().passed = true;
    if (!result.expectation.nudged || own != nullptr || is_weak_) return;
    if (auto weak = audit_allowance(result.expectation, tolerance))
      add_new_findings({*weak}, checked_.findings);
  }

  std::uint64_t excused() const { return excused_; }

 private:
  void add(const CallResult& result, bool is_own) {
    if (result.tallies.empty()) return;
    if (!checked_.errors) checked_.errors.emplace();
    Errors& errors = *checked_.errors;
    if (const auto& used = result.whole_used) {
      errors.rms_used = std::max(errors.rms_used.value_or(0), used->rms);
      errors.slope_used = std::max(errors.slope_used.value_or(0), used->slope);
    }
    for (std::size_t i = 0; i < result.tallies.size(); ++i) {
      const compare::Tally& tally = result.tallies[i];
      excused_ += tally.excused;
      errors.allowance_used = std::max({errors.allowance_used, tally.used, tally.worst_excess});
      if (errors.allowance_used >= compare::kBoundlessExcess) errors.allowance_used = HUGE_VAL;
      if (!is_own) continue;
      errors.max_abs = std::max(errors.max_abs, tally.max_abs);
      errors.max_rel = std::max(errors.max_rel, tally.max_rel);
      sum_abs_ += tally.sum_abs;
      elements_ += result.expectation.targets[i].count;
      errors.mean_abs = sum_abs_ / static_cast<double>(std::max<std::uint64_t>(elements_, 1));
    }
  }

  LoadedCandidate& candidate_;
  Checked& checked_;
  bool is_weak_;
  double sum_abs_ = 0;
  std::uint64_t elements_ = 0;
  std::uint64_t excused_ = 0;
};

void warn_of_unpaired(const Pairing& pairing, Findings& findings) {
  if (pairing.unpaired.empty()) return;
  findings.push_back(warning(
      Code::UnpairedWeights,
      "these parameters of the reference have no counterpart by name, initial value or shape, so they "
      "were not copied: " +
          base::shorten(base::join(pairing.unpaired, ", "), 400),
      "keep the reference's submodules and their names, and read their weights in forward"));
}

// Work that does not wait may come in order by luck. With the caller's stream held until the call has
// returned, it cannot. A busy host may take longer than the hold, which then shows nothing, so it grows.
void check_streams(LoadedCandidate& candidate, const DrawPlan& plan, double host_us, Findings& findings) {
  bool unordered = false;
  for (const double least_us : {2e3, 2e4, 1e5}) {
    const double hold_us = std::max(least_us, std::min(3 * host_us, 1e5));
    unordered = require(candidate, plan.timed.front(), nullptr, CallKind::Plain, {.hold_us = hold_us})
                    .record.unordered;
    if (unordered || hold_us >= 1e5) break;
  }
  if (!unordered) return;
  findings.push_back(
      warning(Code::UnorderedStream,
              "work on another stream starts without waiting for the caller's, so in a real model it may "
              "read inputs that are not ready",
              "make that stream wait for the current one first"));
}

void run_trials(LoadedCandidate& candidate, const DrawPlan& plan, Checked& checked) {
  const Pairing pairing = candidate.model().instance(plan.instance(0)).pairing;
  checked.guessed_state = pairing.guessed;
  warn_of_unpaired(pairing, checked.findings);
  std::vector<Expectation> second;
  if (!plan.inventories[0].state.empty()) {
    second = second_instance_draws(candidate.reference(), plan,
                                   candidate.model().instance(plan.instance(1)).weights,
                                   Tolerance(candidate.options()));
  }
  std::vector<std::pair<const Expectation*, const Expectation*>> draws;  // Each with the one that it varies.
  const auto add_own = [&](const std::vector<Expectation>& list) {
    for (const Expectation& own : list) draws.emplace_back(&own, nullptr);
  };
  const auto add_varied = [&](const DrawPlan& from) {
    for (const VariedDraw& varied : from.varied) draws.emplace_back(&varied.expectation, &varied.own);
  };
  add_own(plan.own);
  const Expectation& timed = plan.timed.front();
  if (std::ranges::count(plan.own, timed.signature, &Expectation::signature) == 0)
    draws.emplace_back(&timed, nullptr);
  add_own(second);
  add_own(plan.ranged);
  add_varied(plan);
  for (const DrawPlan& other : plan.other_shapes) {
    add_own(other.own);
    add_varied(other);
  }
  checked.planned_trials = static_cast<int>(draws.size());

  Trials trials(candidate, plan, checked);
  for (const auto& [draw, own] : draws) trials.run(*draw, own);
  if (trials.excused() == 0) return;
  checked.findings.push_back(
      note(Code::UnstableElements, fmt::format("{} elements differ but were left out: the reference itself "
                                               "moves as far when its inputs are nudged",
                                               trials.excused())));
}

Checked attempt(LoadedCandidate& candidate, const DrawPlan& plan) {
  Checked checked;
  checked.failure = failure_of([&] { run_trials(candidate, plan, checked); });
  return checked;
}

// A fused dropout or a sampler cannot draw the same numbers as PyTorch's.
Checked attempt_with_any_random_numbers(LoadedCandidate& candidate, const DrawPlan& plan) {
  SandboxedModel& model = candidate.model();
  Checked checked = attempt(candidate, plan);
  if (checked.failure && checked.failure->against_random && !model.draws_other_random_numbers() &&
      !plan.facts.checks_outputs) {
    model.allow_other_random_numbers();
    checked = attempt(candidate, plan);
  }
  if (model.draws_other_random_numbers())
    checked.findings.push_back(note(
        Code::RandomReference,
        "the candidate does not draw the reference's random numbers, so it was judged by its distribution"));
  return checked;
}

}  // namespace

void reject_if_wrong(const CallResult& result) {
  if (!result.finding) return;
  Failure rejected{Verdict::Incorrect, *result.finding};
  const Code code = rejected.finding.code;
  if (code == Code::WrongOutput) rejected.finding.remedy = draw_remedy(result.expectation.draw);
  rejected.against_random =
      result.expectation.random && (code == Code::WrongOutput || code == Code::WrongGradient);
  throw std::move(rejected);
}

Checked check(LoadedCandidate& candidate, const DrawPlan& plan) {
  Checked checked = attempt_with_any_random_numbers(candidate, plan);
  const bool fails_at_once =
      checked.failure && exit_status(checked.failure->verdict) == 1 && checked.trials.size() == 1;
  if (!fails_at_once || !checked.guessed_state || !candidate.worker().link().usable()) return checked;
  // Its buffer may hold the reference's mask in another form, or its parameter a product of two weights.
  candidate.model().keep_own_state();
  Checked unloaded = attempt_with_any_random_numbers(candidate, plan);
  if (unloaded.failure && unloaded.trials.size() <= 1) return checked;
  unloaded.findings.push_back(note(Code::OwnState,
                                   "the candidate fails with the reference's buffers, or with weights that "
                                   "were paired by shape, so it kept its own"));
  return unloaded;
}

Traced trace(LoadedCandidate& candidate, const DrawPlan& plan) {
  CallResult call = traced_call(candidate, plan.timed.back());
  Traced traced{std::move(call.record.activities), std::nullopt, call.peak_bytes};
  const double share = own_share(traced.activities);
  if (candidate.options().min_kernel_share > 0 && 0 < share && share < 1)
    keep_least_disturbed(traced.activities, candidate, plan);
  if (candidate.worker().timer() != "events") traced.kernel_share = own_share(traced.activities);
  if (call.record.other_streams) check_streams(candidate, plan, call.record.host_us, traced.findings);
  return traced;
}

double own_share(const std::vector<measure::Activity>& activities, double timed_us) {
  constexpr double kTraceSlowdown = 3;
  constexpr double kTraceOverheadUs = 200;
  double own = time_of(activities, true);
  const double others = time_of(activities, false);
  if (own > kTraceSlowdown * timed_us + kTraceOverheadUs) own = std::max(timed_us - others, timed_us / 100);
  return own > 0 ? own / (own + others) : 0;
}

Findings judge_kernel_share(std::optional<double> share, const Options& options) {
  const double least = options.min_kernel_share.value_or(0);
  const bool required = options.require_kernel || least > 0;
  if (!share && required) {
    throw failure(Verdict::InfrastructureError, Code::MachineFailed,
                  "without CUPTI, nothing shows whether the candidate's own kernels ran",
                  "end any profiler that holds CUPTI, or pass --no-require-kernel");
  }
  if (share == 0) {
    const Finding none =
        warning(Code::NoCustomKernel, "on the timed sizes, no kernel of the candidate's own ran",
                "do the work in a kernel of your own, and do not fall back to PyTorch's operators");
    if (required) throw failure(Verdict::Incorrect, none.code, none.message, none.remedy);
    return {none};
  }
  if (!share || *share >= least) return {};
  throw failure(
      Verdict::Incorrect, Code::LowKernelShare,
      fmt::format("the candidate's own kernels take {:.1f}% of the device time, and {:.1f}% is required",
                  100 * *share, 100 * least),
      "move more of the work from PyTorch's operators into your kernels");
}

CheckedSpecials check_specials(LoadedCandidate& candidate, const DrawPlan& plan) {
  try {
    if (plan.specials)
      require(candidate, plan.specials->expectation, &plan.specials->own, CallKind::Guarded, {});
    return {};
  } catch (Failure& failed) {
    if (exit_status(failed.verdict) != 1) throw;
    const Code cause = std::exchange(failed.finding.code, Code::NanHandling);
    failed.finding.remedy =
        "let NaN and infinities through, if you need that: only --strict demands it. fmaxf and fminf drop "
        "NaN, and so can skipping masked values, or moving a factor out of a sum";
    if (candidate.options().strict) throw;
    failed.finding.severity = Severity::Warning;
    return {{failed.finding}, cause != Code::WrongOutput && cause != Code::WrongGradient};
  }
}

}  // namespace winnow::judge
