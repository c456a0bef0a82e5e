#include "service/succession.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/json_fields.hpp"
#include "base/text.hpp"

namespace winnow::service {
namespace {

using Kind = Standing::Kind;

// Each is in new processes. Near a limit, most real gains are no larger than what two of those differ by.
constexpr int kLeadsToWin = 3;

// What decides whether a kernel is accepted, and what its time means.
std::string rules_of(const judge::Options& o) {
  return base::dump_json(base::json_of(std::tie(o.tolerance, o.draws, o.strict, o.robust, o.require_kernel,
                                                o.min_kernel_share, o.sanitize, o.warm_cache)));
}

base::Source source_of(const store::Tried& tried) {
  return {store::kernel_id(tried.kernel) + ".py", tried.code};
}

const char* why_tied(const measure::Ratio& speedup) {
  if (speedup.low > 1) return " A win needs a steady gain of over 2% on a GPU, or 5% by the host's clock.";
  return speedup.high < 1 ? " It is behind, but by no more than two processes may differ." : "";
}

Kind kind_of(measure::Outcome outcome) {
  if (outcome == measure::Outcome::Tie) return Kind::Tied;
  return outcome == measure::Outcome::Faster ? Kind::Won : Kind::Lost;
}

}  // namespace

std::string render(const Standing& standing, const std::string& name, bool with_ids) {
  const std::string holder = standing.holder && with_ids
                                 ? "the best, " + store::kernel_id(standing.holder->kernel)
                                 : "the best so far";
  const std::string paired =
      fmt::format("{}, side by side on new draws ({})", holder, render(standing.speedup));
  switch (standing.kind) {
    case Kind::Best:
      return name + " is the best so far.";
    case Kind::Won:
      return fmt::format("{} beat {}, and takes its place.", name, paired);
    case Kind::Tied:
      if (is_vague(standing.speedup)) {
        return fmt::format(
            "{} could not be told from {}. The timing was noisy: judge it again for another try.", name,
            paired);
      }
      return fmt::format("{} tied with {}. The best stays as it is.{}", name, paired,
                         why_tied(standing.speedup));
    case Kind::Lost:
      return fmt::format("{} lost to {}.", name, paired);
    case Kind::Hopeless:
      return fmt::format("{} is well behind {}, which takes {}.", name, holder,
                         base::format_microseconds(standing.holder.value().time_us.value_or(0)));
    case Kind::Rejected:
      return fmt::format("{} failed on new draws, so it does not count as verified: {}", name,
                         standing.cause);
    case Kind::Unfit:
      return name + " may hang at a barrier, so it cannot become the best.";
    case Kind::Undecided:
      break;
  }
  return fmt::format("{} could not be timed against {}: {}", name, holder, standing.cause);
}

Succession::Succession(store::Records& records, std::int64_t record, Tools& tools, const ToolRequest& request,
                       bool gpu, judge::Progress progress)
    : records_(records),
      record_(record),
      tools_(tools),
      request_(request),
      hopeless_(hopeless_factor(gpu)),
      progress_(std::move(progress)),
      rules_(rules_of(request.options)) {}

bool Succession::judged(store::KernelNumber kernel, const judge::Evaluation& evaluation) {
  if (judge::exit_status(evaluation.verdict) > 1) return true;
  bool counts = true;
  records_.change(record_, kernel, [&](store::Tried& tried) {
    counts = !evaluation.correct() || tried.verdict != "incorrect" || tried.rules != rules_ ||
             request_.tool == kSubmitKernel;
    const bool says_less = evaluation.correct() && !evaluation.timing && tried.verdict == "correct";
    if (!counts || says_less) return;
    tried.set_evaluation(judge::to_json(evaluation));
    tried.rules = rules_;
  });
  return counts;
}

void Succession::fill_vacancy(store::KernelNumber kernel) { records_.promote(record_, kernel, std::nullopt); }

// Nothing if the machine fails.
std::optional<store::Tried> Succession::under_todays_rules(store::KernelNumber kernel) {
  std::optional<store::Tried> tried = records_.load(record_, kernel);
  if (!tried || !tried->contender || tried->rules == rules_) return tried;
  if (progress_) progress_("judging an earlier kernel under these options");
  ToolRequest again = request_;
  again.tool = kRunCorrectness;
  again.arguments = Json::object();
  again.kernel = source_of(*tried);
  const ToolResult result = call_with_retries(tools_, again, {});
  if (!result.has_verdict()) return std::nullopt;
  judged(kernel, *result.evaluation);
  return records_.load(record_, kernel);
}

std::optional<store::Tried> Succession::holder() {
  while (const std::optional<store::Tried> best = records_.best(record_)) {
    std::optional<store::Tried> checked = under_todays_rules(best->kernel);
    if (!checked) return records_.load(record_, best->kernel);
    if (checked->promoted) return checked;
  }
  return std::nullopt;
}

std::optional<Standing> Succession::hold_contest(const store::Tried& challenger, const store::Tried& holder,
                                                 bool a_lead_wins) {
  if (progress_) progress_("timing against the best");
  const ToolRequest request = contest_request(request_, source_of(challenger), source_of(holder));
  const ToolResult result = call_with_retries(tools_, request, {});
  store::Contest contest{.challenger = challenger.kernel,
                         .holder = holder.kernel,
                         .outcome = "void",
                         .seed = static_cast<std::int64_t>(request.options.seed.value_or(0))};
  if (result.evaluation && holder_failed(*result.evaluation)) {
    const ToolResult alone = call_with_retries(tools_, holder_alone(request), {});
    if (alone.status == ToolStatus::Failed && alone.evaluation) {
      judged(holder.kernel, *alone.evaluation);
      return std::nullopt;
    }
    records_.add_contest(record_, contest);
  }
  if (!result.has_verdict()) return Standing{Kind::Undecided, holder, {}, base::one_line(result.text, 300)};
  if (!result.ok()) {
    judged(challenger.kernel, *result.evaluation);
    return Standing{Kind::Rejected, holder, {}, std::string(base::trim(result.text)), result.evaluation};
  }
  auto [outcome, speedup, leads] = margin_of(*result.evaluation);
  if (leads && a_lead_wins) outcome = measure::Outcome::Faster;
  contest.outcome = base::name_of(outcome);
  contest.speedup = speedup.value;
  contest.low = speedup.low;
  contest.high = speedup.high;
  records_.add_contest(record_, contest);
  if (outcome == measure::Outcome::Faster && !records_.promote(record_, challenger.kernel, holder.kernel))
    return std::nullopt;
  return Standing{.kind = kind_of(outcome), .holder = holder, .speedup = speedup, .leads = leads};
}

Standing Succession::meet_the_best(store::KernelNumber kernel, bool again) {
  for (;;) {
    const std::optional<store::Tried> best = holder();
    const std::optional<store::Tried> own = under_todays_rules(kernel);
    if (!own) return {Kind::Undecided, best, {}, "the machine failed"};
    if (!own->contender)
      return {own->verdict == "correct" ? Kind::Unfit : Kind::Rejected, best, {}, own->fault};
    if (!best) {
      if (records_.promote(record_, kernel, std::nullopt)) return {Kind::Best};
      continue;
    }
    if (best->kernel == kernel) return {Kind::Best};
    if (own->time_us > hopeless_ * best->time_us.value_or(HUGE_VAL)) return {Kind::Hopeless, best};
    for (const store::Contest& past : records_.contests_of(record_, kernel)) {
      if (past.holder != best->kernel || (past.outcome != "slower" && (past.outcome != "tie" || again)))
        continue;
      return {past.outcome == "tie" ? Kind::Tied : Kind::Lost,
              best,
              {past.speedup.value_or(1), past.low.value_or(1), past.high.value_or(1)}};
    }
    std::optional<Standing> standing = hold_contest(*own, *best, false);
    for (int held = 1; held < kLeadsToWin && standing && standing->leads; ++held)
      standing = hold_contest(*own, *best, held + 1 == kLeadsToWin);
    if (standing) return std::move(*standing);
  }
}

void Succession::settle_unlocked(std::size_t most) {
  for (std::size_t held = 0; held < most; ++held) {
    const std::optional<store::Tried> best = holder();
    const double hopeful_us = hopeless_ * (best ? best->time_us : std::nullopt).value_or(HUGE_VAL);
    const std::vector<store::KernelNumber> due = records_.challengers(record_, hopeful_us);
    if (due.empty()) return;
    if (progress_) progress_(store::kernel_id(due.front()) + " has not met the best yet, and does so now");
    if (meet_the_best(due.front(), true).kind == Kind::Undecided) return;
  }
}

Standing Succession::challenge(store::KernelNumber kernel, std::size_t more) {
  // Asking for the verdict again is the way to get another try after a tie.
  const bool again = request_.tool == kRunCorrectness && !records_.contests_of(record_, kernel).empty();
  const base::UniqueFd lock = records_.lock_contests(record_);
  Standing standing = meet_the_best(kernel, again);
  settle_unlocked(more);
  return standing;
}

void Succession::settle(std::size_t most) {
  const base::UniqueFd lock = records_.lock_contests(record_);
  settle_unlocked(most);
}

}  // namespace winnow::service
