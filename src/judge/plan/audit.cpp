#include "judge/plan/audit.hpp"

#include <limits>

namespace winnow::judge {
namespace {

constexpr double kWidestShareOfRms = 0.05;
constexpr double kWidestInHalfPrecision = 0.25;
constexpr double kBarelyChanges = 0.01;
constexpr std::size_t kArgumentsAudited = 8;
constexpr std::uint64_t kOperatorsOfAHostLoop = 200;
constexpr std::uint64_t kSmallOperatorElements = 16384;

// Whether the reference's result on `draw` passes for its result on `other`. With an argument, only that one
// comes from `other`. False where that cannot be tried.
bool passes_for(ReferenceWorker& reference, const Expectation& draw, const Expectation& other,
                std::optional<int> argument, const std::vector<compare::Allowance>& allowances,
                const Tolerance& tolerance) {
  const auto answer = reference.try_ask(protocol::Contrast{
      draw.run, other.run, argument, by_target_rank(allowances, draw, reference.device())});
  if (!answer || answer->incomparable) return false;
  for (std::size_t i = 0; i < answer->targets.size(); ++i) {
    const compare::Tally& tally = answer->targets[i].tally;
    const WholeErrors errors = whole_errors(draw.targets[i], tally);
    const auto allowed = tolerance.whole_allowance(draw, i, errors);
    if (tally.wrong > 0 || (allowed && errors.rms > allowed->rms)) return false;
  }
  return true;
}

Findings audit_sensitivity(ReferenceWorker& reference, const DrawPlan& plan, const Tolerance& tolerance) {
  const Expectation& draw = plan.timed.front();
  if (draw.targets.empty())
    return {warning(Code::WeakProblem, "the reference returns no tensor and changes no input",
                    "return the tensors that the kernel is to compute")};
  if (std::ranges::all_of(draw.targets, [](const Target& t) { return t.count == 0; }))
    return {warning(Code::WeakProblem, "the output has no elements, so any kernel would pass",
                    "choose sizes that leave some")};
  if (plan.timed.size() < 2) return {};
  const Expectation& other = plan.timed[1];
  const auto allowances = tolerance.allowances(draw);
  if (passes_for(reference, draw, other, std::nullopt, allowances, tolerance)) {
    if (plan.timed_by_rescaling) return {};  // Many a sound function does not notice a change of scale.
    return {warning(
        Code::WeakProblem,
        "the output is the same on different draws, so a kernel that returns a constant would pass them",
        "choose inputs on which the output varies")};
  }
  if (plan.timed_by_rescaling) return {};

  Findings findings;
  auto wide = allowances;
  for (compare::Allowance& allowance : wide)
    allowance.floor = allowance.relative > 0 ? kBarelyChanges * allowance.rms : 0;
  if (passes_for(reference, draw, other, std::nullopt, wide, tolerance)) {
    findings.push_back(
        warning(Code::WeakProblem,
                "the output changes by less than 1% between draws, so it says little about the kernel",
                "choose inputs on which the output varies, such as torch.randn in place of torch.rand"));
  }
  const std::vector<int>& arguments = draw.variable_arguments;
  for (std::size_t i = 0; draw.signature.size() > 1 && i < std::min(arguments.size(), kArgumentsAudited);
       ++i) {
    if (!passes_for(reference, draw, other, arguments[i], allowances, tolerance)) continue;
    const auto& known = plan.facts.argument_names;
    const auto position = static_cast<std::size_t>(arguments[i]);
    findings.push_back(warning(Code::WeakProblem,
                               fmt::format("the output ignores the values of argument {}{}", position,
                                           position < known.size() ? " (" + known[position] + ")" : ""),
                               "draw it large enough to matter, or leave it out"));
  }
  return findings;
}

void audit_operators(ReferenceWorker& reference, DrawPlan& plan) {
  const auto counted = reference.try_ask(protocol::CountOperations{plan.timed.front().run});
  if (!counted) return;
  const auto [operators, elements, host_reads, matrix_flops] = *counted;
  plan.matrix_flops = matrix_flops;
  plan.element_operations = elements;
  const bool small = elements < kSmallOperatorElements * operators;
  if (operators < kOperatorsOfAHostLoop || !(small || 10 * host_reads > operators)) return;
  plan.findings.push_back(warning(
      Code::WeakBaseline,
      fmt::format(
          "the reference is a host loop: it calls {} small operators and reads {} values back one by one. "
          "Any single kernel beats that, so a huge speedup means little",
          operators, host_reads)));
}

}  // namespace

std::optional<Finding> audit_allowance(const Expectation& expectation, const Tolerance& tolerance) {
  const auto allowances = tolerance.allowances(expectation);
  for (std::size_t i = 0; i < allowances.size(); ++i) {
    const Target& target = expectation.targets[i];
    // In half precision the worst element's allowance is wide by nature, and the whole output's is what
    // counts.
    const bool half = allowances[i].cap > 0;
    const auto whole = tolerance.whole_allowance(expectation, i, {});
    const double allowed = whole ? whole->rms * target.scale.rms : allowances[i].at(0);
    const bool wide = allowed > (half ? kWidestInHalfPrecision : kWidestShareOfRms) * target.scale.rms;
    const bool only_underflow = allowances[i].at(0) <= std::numeric_limits<float>::min();
    const bool plain_zeros = target.scale.rms == 0 && target.scale.max_error == 0;
    if (wide && only_underflow && target.scale.rms > 0) {
      return warning(
          Code::WeakProblem,
          fmt::format("most of {} underflows, so a kernel may pass that leaves it at zero", target.name),
          "scale the inputs so that the output stays within its dtype's range");
    }
    if (wide && !only_underflow && !plain_zeros) {
      return warning(
          Code::WeakProblem,
          fmt::format("the allowance for {} is {:.2g} against an rms of {:.2g}, so a wrong kernel may pass",
                      target.name, allowed, target.scale.rms),
          "the reference is that inexact itself: let it compute in a wider type, or choose inputs on which "
          "less cancels");
    }
    if (target.is_mostly_unstable() && !half) {
      return warning(
          Code::WeakProblem,
          fmt::format("{} of the {} elements of {} jump when the inputs are "
                      "nudged, so they cannot be checked closely",
                      target.scale.unstable, target.count, target.name),
          "choose inputs with fewer near ties, or say what is right in the problem's check_outputs");
    }
  }
  return std::nullopt;
}

void audit_plan(ReferenceWorker& reference, DrawPlan& plan, const Tolerance& tolerance) {
  for (Finding& finding : audit_sensitivity(reference, plan, tolerance))
    plan.findings.push_back(std::move(finding));
  if (auto weak = audit_allowance(plan.own.front(), tolerance); weak && !plan.facts.checks_outputs)
    plan.findings.push_back(std::move(*weak));
  audit_operators(reference, plan);
  const auto inexact =
      std::ranges::find_if(plan.own, [](const Expectation& own) { return !own.inexact_because.empty(); });
  if (inexact != plan.own.end()) {
    plan.findings.push_back(
        note(Code::NoFloat64, "compared with the reference alone, because " + inexact->inexact_because));
  }
}

}  // namespace winnow::judge
