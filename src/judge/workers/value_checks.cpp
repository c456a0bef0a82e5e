#include "judge/workers/value_checks.hpp"

#include "base/random.hpp"
#include "base/text.hpp"
#include "judge/workers/call_checks.hpp"

namespace winnow::judge {
namespace {

std::optional<std::string> whole_fault(const WholeErrors& found, const WholeErrors& allowed) {
  if (std::abs(found.slope) > allowed.slope) {
    return fmt::format(
        "no single element is far off, but the values are {:.4f} times the expected ones on "
        "average, and rounding explains 1 ± {:.2g}. Look for a wrong divisor, scale or constant.",
        1 + found.slope, allowed.slope);
  }
  if (found.rms <= allowed.rms) return std::nullopt;
  return fmt::format(
      "no single element is far off, but the errors are {:.2g}% of the values (rms), and rounding "
      "explains {:.2g}%. Look for a coarse approximation, or a sum in low precision.",
      100 * found.rms, 100 * allowed.rms);
}

bool has_stray_nan(const protocol::Compared& target) {
  return target.tally.worst_excess >= compare::kBoundlessExcess;
}

}  // namespace

protocol::Allowances ValueCheck::allowances(const Expectation& expectation) const {
  return by_target_rank(tolerance.allowances(expectation, own), expectation, reference.device());
}

protocol::Differences ValueCheck::compare(const Expectation& expectation, bool explain) const {
  return compare({&expectation, 1}, 0, explain).front();
}

std::vector<protocol::Differences> ValueCheck::compare(std::span<const Expectation> draws,
                                                       std::uint64_t slot_bytes, bool explain) const {
  protocol::CheckExchange request{exchange.id, {}, poison, explain};
  for (const Expectation& draw : draws)
    request.slots.push_back({slot_offset + request.slots.size() * slot_bytes, draw.run, allowances(draw)});
  std::vector<protocol::Differences> found = reference.ask(request, &exchange).slots;
  // Behind a server, the problem is a stranger's code.
  if (found.size() != draws.size())
    throw blame_problem(
        {Fault::Kind::Crash, Fault::Stage::Forward, "it has checked other calls than were made"});
  return found;
}

std::optional<Finding> ValueCheck::first_fault(CallResult& result, const protocol::Differences& found,
                                               bool problem_decides) const {
  const Expectation& expectation = result.expectation;
  std::optional<Finding> first;
  result.tallies.clear();
  result.whole_used.reset();
  for (std::size_t i = 0; i < found.targets.size(); ++i) {
    const Target& target = expectation.targets[i];
    const bool skipped = problem_decides && target.role == Target::Role::Output;
    const compare::Tally& tally =
        result.tallies.emplace_back(skipped ? compare::Tally{} : found.targets[i].tally);
    // Among billions of elements some lie at a threshold, and an overflowing index spoils far more.
    const std::uint64_t tolerated = expectation.huge ? target.count / 1000 : 0;
    if (!first && tally.wrong > tolerated) first = mismatch(target, found.targets[i].explanation);
    const WholeErrors errors = whole_errors(target, tally);
    const auto allowed = tolerance.whole_allowance(expectation, i, errors, own);
    if (skipped || !allowed || expectation.huge) continue;
    const WholeErrors before = result.whole_used.value_or(WholeErrors{});
    result.whole_used = {std::max(before.rms, errors.rms / allowed->rms),
                         std::max(before.slope, std::abs(errors.slope) / allowed->slope)};
    if (const auto fault = first ? std::nullopt : whole_fault(errors, *allowed))
      first = mismatch(target, *fault);
  }
  // Nothing was measured, which is not an error of 0.
  const auto is_output = [](const Target& target) { return target.role == Target::Role::Output; };
  if (problem_decides && std::ranges::all_of(expectation.targets, is_output)) result.tallies.clear();
  return first;
}

// It has accepted the reference's own result on this draw, so if it fails now, that is the candidate's doing.
std::optional<Finding> ValueCheck::ask_the_problem(const Expectation& expectation) const {
  constexpr std::size_t kLongestObjection = 1000;
  const auto answer =
      reference.try_ask(protocol::CheckOutputs{exchange.id, slot_offset, expectation.run}, &exchange);
  if (!answer && answer.error().kind == Fault::Kind::OutOfMemory) throw blame_problem(answer.error());
  if (answer && !answer->text) return std::nullopt;
  return failure(Verdict::Incorrect, Code::WrongOutput,
                 answer ? "check_outputs says: " + base::shorten(*answer->text, kLongestObjection)
                        : "check_outputs fails on these outputs: " + answer.error().message)
      .finding;
}

std::optional<Finding> ValueCheck::sample(const Expectation& expectation) const {
  // By chance, a sum is this far out less than once in a million. An endless series is looked at more often.
  const double deviations = series->calls > 1 ? 5.2 : 6;
  const int index = static_cast<int>(series->done % series->calls);
  const std::uint64_t seed = base::derive_seed(expectation.draw.seed, "control", series->done++);
  const protocol::Sampled sampled =
      reference.ask(protocol::Sample{exchange.id, slot_offset, expectation.run, allowances(expectation), seed,
                                     index, series->calls},
                    &exchange);
  for (std::size_t i = 0; i < sampled.targets.size(); ++i) {
    const Target& target = expectation.targets[i];
    if (!sampled.targets[i].departure.empty()) return mismatch(target, sampled.targets[i].departure);
    for (const protocol::Feature& feature : sampled.targets[i].features)
      series->differences.add(target.name, feature.name, feature.got, feature.control);
  }
  const auto departure = series->differences.beyond(deviations);
  if (!departure) return std::nullopt;
  const auto target = std::ranges::find(expectation.targets, departure->target, &Target::name);
  return mismatch(target != expectation.targets.end() ? *target : Target{departure->target},
                  "the distribution differs: " + departure->description + ".");
}

void ValueCheck::judge(CallResult& result, protocol::Differences found) const {
  const Expectation& expectation = result.expectation;
  result.finding = check_inputs(found.inputs, expectation);
  const bool problem_decides = reference.facts().checks_outputs;
  if (!result.finding && problem_decides) {
    result.finding = ask_the_problem(expectation);
    // A task's checker has its tolerance from the task's own values. Where it is too tight for a varied draw,
    // what is as close as rounding explains is right.
    if (result.finding && own != nullptr && reference.problem().entry.are_functions() &&
        !first_fault(result, found, false))
      result.finding.reset();
  }
  if (result.finding) return;
  if (series != nullptr && expectation.random) {
    result.finding = sample(expectation);
    return;
  }
  if (!first_fault(result, found, problem_decides)) return;
  if (!expectation.huge) result.expectation = reference.with_spread(expectation, tolerance);
  found = compare(expectation, true);
  // A varied draw is the judge's own invention, so it is evidence only where the reference makes sense of it.
  if (own != nullptr && tolerance.is_ill_conditioned(expectation) &&
      std::ranges::none_of(found.targets, has_stray_nan)) {
    result.tallies.clear();
    result.whole_used.reset();
    return;
  }
  result.finding = first_fault(result, found, problem_decides);
}

}  // namespace winnow::judge
