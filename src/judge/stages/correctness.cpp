#include "judge/stages/correctness.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "judge/plan/audit.hpp"

namespace winnow::judge {
namespace {

const char* draw_remedy(const Draw& draw) {
  if (!draw.weights.perturbed.empty()) {
    return "read every parameter in each call: training changes even those that start as 1 or 0";
  }
  if (draw.variant == Variant::Graph) return "handle rows of any length, from none to thousands of entries";
  return draw.variant == Variant::Own
             ? ""
             : "compute the same function for all values, not only for those that the problem draws";
}

// Totals over the trials.
class Score {
 public:
  explicit Score(Hearing& hearing) : hearing_(hearing) {}

  void run(const Expectation& expectation, const Expectation* own = nullptr) {
    Evaluation& evaluation = hearing_.evaluation;
    evaluation.trials.push_back(
        {expectation.draw.label(), expectation.draw.seed, describe(expectation.signature)});
    const CallResult result =
        hearing_.candidate.call(expectation, own, CallKind::Guarded, {}, hearing_.tolerance);
    add(result, own == nullptr);
    reject_if_wrong(result);
    evaluation.trials.back().passed = true;
    if (!result.expectation.nudged || own != nullptr || has_code(evaluation.findings, Code::WeakProblem))
      return;
    if (auto weak = audit_allowance(result.expectation, hearing_.tolerance))
      evaluation.findings.push_back(std::move(*weak));
  }

  std::uint64_t excused() const { return excused_; }

 private:
  void add(const CallResult& result, bool is_own) {
    if (result.tallies.empty()) return;
    if (!hearing_.evaluation.errors) hearing_.evaluation.errors.emplace();
    Errors& errors = *hearing_.evaluation.errors;
    for (std::size_t i = 0; i < result.tallies.size(); ++i) {
      const compare::Tally& tally = result.tallies[i];
      excused_ += tally.excused;
      errors.allowance_used = std::max({errors.allowance_used, tally.used, tally.worst_excess});
      if (!is_own) continue;
      errors.max_abs = std::max(errors.max_abs, tally.max_abs);
      errors.max_rel = std::max(errors.max_rel, tally.max_rel);
      sum_abs_ += tally.sum_abs;
      elements_ += result.expectation.targets[i].count;
      errors.mean_abs = sum_abs_ / static_cast<double>(std::max<std::uint64_t>(elements_, 1));
    }
  }

  Hearing& hearing_;
  double sum_abs_ = 0;
  std::uint64_t elements_ = 0;
  std::uint64_t excused_ = 0;
};

void warn_of_unpaired(Hearing& hearing, const Pairing& pairing) {
  if (pairing.unpaired.empty()) return;
  hearing.evaluation.findings.push_back(
      warning(Code::UnpairedWeights,
              "these parameters of the reference have no counterpart by name or by initial value, so they "
              "were not copied: " +
                  base::shorten(base::join(pairing.unpaired, ", "), 400),
              "keep the reference's submodules and their names, and read their weights in forward"));
}

// Work that is not joined may finish in time by luck. With the caller's stream held until the call has
// returned, it cannot.
void check_streams(Hearing& hearing, double host_us) {
  const double hold_us = std::clamp(3 * host_us, 2e3, 1e5);
  const CallResult held =
      hearing.require(hearing.plan.timed.front(), nullptr, CallKind::Plain, {.hold_us = hold_us});
  if (!held.record.unordered) return;
  hearing.evaluation.findings.push_back(
      warning(Code::UnorderedStream,
              "work on another stream starts without waiting for the caller's, so in a real model it may "
              "read inputs that are not ready",
              "make that stream wait for the current one first"));
}

double own_share(const std::vector<measure::Activity>& activities) {
  double own = 0;
  double total = 0;
  for (const measure::Activity& activity : activities) {
    total += activity.duration_us;
    if (activity.own) own += activity.duration_us;
  }
  return own > 0 ? own / total : 0;
}

void judge_kernel_share(Hearing& hearing) {
  const Options& options = hearing.options;
  Evaluation& evaluation = hearing.evaluation;
  const double least = options.min_kernel_share.value_or(0);
  if (hearing.candidate.runner().timer() == "events") {
    if (options.require_kernel || least > 0) {
      throw failure(Verdict::InfrastructureError, Code::MachineFailed,
                    "without CUPTI, nothing shows whether the candidate's own kernels ran",
                    "end any profiler that holds CUPTI, or pass --no-require-kernel");
    }
    return;
  }
  const double share = evaluation.kernel_share.emplace(own_share(evaluation.activities));
  if (share == 0) {
    Finding finding =
        warning(Code::NoCustomKernel, "on the timed sizes, no kernel of the candidate's own ran",
                "do the work in a kernel of your own, and do not fall back to PyTorch's operators");
    if (!options.require_kernel && least == 0) return evaluation.findings.push_back(std::move(finding));
    throw failure(Verdict::Incorrect, finding.code, finding.message, finding.remedy);
  }
  if (share < least) {
    throw failure(
        Verdict::Incorrect, Code::LowKernelShare,
        fmt::format("the candidate's own kernels take {:.1f}% of the device time, and {:.1f}% is required",
                    100 * share, 100 * least),
        "move more of the work from PyTorch's operators into your kernels");
  }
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

CallResult Hearing::require(const Expectation& expectation, const Expectation* own, CallKind kind,
                            const measure::CallPlan& call_plan) {
  CallResult result = candidate.call(expectation, own, kind, call_plan, tolerance);
  reject_if_wrong(result);
  return result;
}

void check_draws(Hearing& hearing) {
  const DrawPlan& plan = hearing.plan;
  warn_of_unpaired(hearing, hearing.candidate.instance(plan, 0).pairing);
  std::vector<Expectation> second;
  if (!plan.inventories[0].state.empty()) {
    second = second_instance_draws(hearing.reference, plan, hearing.candidate.instance(plan, 1).weights,
                                   hearing.tolerance);
  }
  const Expectation& timed = plan.timed.front();
  const bool timed_sizes_are_new =
      std::none_of(plan.own.begin(), plan.own.end(),
                   [&](const Expectation& own) { return own.signature == timed.signature; });
  std::size_t planned = plan.own.size() + (timed_sizes_are_new ? 1 : 0) + second.size() + plan.varied.size();
  for (const DrawPlan& other : plan.other_shapes) planned += other.own.size() + other.varied.size();
  hearing.evaluation.planned_trials = static_cast<int>(planned);

  Score score(hearing);
  for (const Expectation& own : plan.own) score.run(own);
  if (timed_sizes_are_new) score.run(timed);
  for (const Expectation& own : second) score.run(own);
  for (const VariedDraw& varied : plan.varied) score.run(varied.expectation, &varied.own);
  for (const DrawPlan& other : plan.other_shapes) {
    for (const Expectation& own : other.own) score.run(own);
    for (const VariedDraw& varied : other.varied) score.run(varied.expectation, &varied.own);
  }
  if (score.excused() > 0) {
    hearing.evaluation.findings.push_back(
        note(Code::UnstableElements, fmt::format("{} elements differ but were left out: the reference itself "
                                                 "moves as far when its inputs are nudged",
                                                 score.excused())));
  }
}

std::uint64_t trace_call(Hearing& hearing) {
  const measure::CallPlan plan{.cold_cache = !hearing.options.warm_cache, .list_activities = true};
  CallResult traced = hearing.require(hearing.plan.timed.front(), nullptr, CallKind::Traced, plan);
  hearing.evaluation.activities = std::move(traced.record.activities);
  if (traced.record.other_streams) check_streams(hearing, traced.record.host_us);
  judge_kernel_share(hearing);
  return traced.peak_bytes;
}

void check_specials(Hearing& hearing) {
  if (!hearing.plan.specials) return;
  try {
    hearing.require(hearing.plan.specials->expectation, &hearing.plan.specials->own, CallKind::Guarded, {});
  } catch (Failure& failed) {
    if (exit_status(failed.verdict) != 1) throw;
    failed.finding.code = Code::NanHandling;
    failed.finding.remedy = "let NaN and infinities through as the reference does; fmaxf and fminf drop NaN";
    if (hearing.options.strict) throw;
    failed.finding.severity = Severity::Warning;
    hearing.evaluation.findings.push_back(failed.finding);
  }
}

}  // namespace winnow::judge
