#include "service/tuner.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <set>
#include <span>

#include "base/cancel.hpp"
#include "base/errors.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "device/specs.hpp"
#include "measure/stopping.hpp"
#include "store/tried.hpp"

namespace winnow::service {
namespace {

constexpr std::size_t kMostFinalists = 4;

double time_of(const TunedVariant& tried) { return ranking_time(tried.evaluation); }

// Equal ones keep their order. Each time is found once, since that goes through the whole evaluation.
void sort_by_time(std::span<TunedVariant> variants) {
  std::multimap<double, TunedVariant> by_time;
  for (TunedVariant& tried : variants) {
    const double time = time_of(tried);
    by_time.emplace(time, std::move(tried));
  }
  auto place = variants.begin();
  for (auto& [time, tried] : by_time) *place++ = std::move(tried);
}

std::string times(double speedup) {
  return speedup < 0.1 ? fmt::format("{:.2g}x", speedup) : fmt::format("{:.2f}x", speedup);
}

// Each variant's speedup is against the baseline's time beside it, which a busy machine changes.
std::string baseline_line(const Tuning& tuning) {
  constexpr double kAlike = 1.1;
  std::set<double> medians;
  for (const TunedVariant& tried : tuning.variants) {
    if (const auto& timing = tried.evaluation.timing) medians.insert(timing->reference.span.median);
  }
  if (medians.empty()) return "";
  const std::string least = base::format_microseconds(*medians.begin());
  if (*medians.rbegin() < kAlike * *medians.begin()) return fmt::format("The baseline takes {}.\n", least);
  return fmt::format("The baseline took {} to {} beside them, so their speedups do not compare.\n", least,
                     base::format_microseconds(*medians.rbegin()));
}

std::string why_rejected(const judge::Evaluation& evaluation) {
  std::string reason = base::name_of(evaluation.verdict);
  for (const judge::Finding& finding : evaluation.findings) {
    if (finding.severity != judge::Severity::Error) continue;
    return reason.append(": ").append(base::one_line(finding.message, 240));
  }
  return reason;
}

// Device times repeat well enough to spare most contests. This gives the challenger the benefit of both
// sides' scatter, and of whatever has slowed the baseline in between.
bool could_win(const judge::Evaluation& challenger, const judge::Evaluation& leader) {
  if (!leader.timing || leader.shapes || leader.timing->timer == "clock") return true;
  constexpr double kStandardErrors = 2.5;
  const judge::Timing& ours = challenger.timing.value();
  const judge::Timing& theirs = *leader.timing;
  const double doubt = kStandardErrors * std::hypot(measure::standard_error(ours.candidate.span),
                                                    measure::standard_error(theirs.candidate.span));
  const double drift = std::max(ours.reference.span.median / theirs.reference.span.median, 1.0);
  const double margin = measure::StoppingRule::for_gpu().margin_at(theirs.candidate.span.median);
  return drift * theirs.candidate.span.median + doubt > (1 + margin) * ours.candidate.span.median;
}

// Whether the table's times cannot tell it from the winner.
bool is_level(const judge::Timing& timing, double time_us, double winner_us) {
  const auto rule =
      timing.timer == "clock" ? measure::StoppingRule::for_cpu() : measure::StoppingRule::for_gpu();
  return time_us < (1 + rule.margin_at(winner_us)) * winner_us;
}

// `tried` is in order of time, and keeps its order.
void hold_finals(judge::Judge& judge, const ToolRequest& request, std::vector<TunedVariant>& tried,
                 std::size_t& leader, const base::Deadline& time_up, const judge::Progress& progress) {
  const auto judged = [&](const ToolRequest& asked) {
    judge::Evaluation evaluation = judge.evaluate(asked.problem, asked.kernel, options_to_judge(asked));
    base::throw_if_cancelled();
    return evaluation;
  };
  const double hopeless = hopeless_factor(judge.specs(request.options.device).gpu.has_value());
  for (std::size_t i = 1; i < std::min(tried.size(), kMostFinalists) && !time_up.passed(); ++i) {
    if (!tried[i].evaluation.timing || time_of(tried[i]) > hopeless * time_of(tried[leader])) return;
    if (!could_win(tried[i].evaluation, tried[leader].evaluation)) continue;
    const std::string holder = label_of(tried[leader].variant);
    if (progress) progress(fmt::format("{} against {}", label_of(tried[i].variant), holder));
    const ToolRequest contest = contest_request(request, source_of(request, tried[i].variant),
                                                {"leader.py", tried[leader].variant.code});
    judge::Evaluation result = judged(contest);
    if (result.correct()) {
      tried[i].contest = margin_of(result);
      if (tried[i].contest->outcome == measure::Outcome::Faster) leader = i;
    } else if (judge::exit_status(result.verdict) == 1) {
      tried[i].evaluation = std::move(result);
    } else if (holder_failed(result)) {
      result = judged(holder_alone(contest));
      if (judge::exit_status(result.verdict) == 1)
        tried[std::exchange(leader, i)].evaluation = std::move(result);
    }
  }
}

// The winner's verdict and times are those of a whole evaluation. If it fails that, the next by time gets
// one.
void confirm_winner(judge::Judge& judge, const ToolRequest& request, std::vector<TunedVariant>& tried,
                    std::size_t& leader, const judge::Progress& progress) {
  while (tried[leader].evaluation.correct() &&
         judge::has_code(tried[leader].evaluation.findings, judge::Code::Screened)) {
    if (progress) progress(fmt::format("judging {} in full", label_of(tried[leader].variant)));
    judge::Evaluation whole =
        judge.evaluate(request.problem, source_of(request, tried[leader].variant), request.options);
    base::throw_if_cancelled();
    tried[leader].evaluation = std::move(whole);
    if (!tried[leader].evaluation.correct())
      leader = std::ranges::min_element(tried, {}, time_of) - tried.begin();
  }
}

Json contest_json(const std::optional<Margin>& contest) {
  if (!contest) return nullptr;
  const measure::Ratio& ratio = contest->speedup;
  return {{"outcome", base::name_of(contest->outcome)},
          {"speedup", ratio.value},
          {"speedup_ci", {ratio.low, ratio.high}}};
}

}  // namespace

judge::Verdict Tuning::verdict() const {
  judge::Verdict gravest = judge::Verdict::Correct;
  if (best() != nullptr) return gravest;
  for (const TunedVariant& tried : variants) gravest = std::max(gravest, tried.evaluation.verdict);
  return gravest;
}

Tuning tune(judge::Judge& judge, const ToolRequest& request, const std::vector<Variant>& variants,
            const judge::Progress& progress) {
  Tuning tuning;
  std::size_t leader = 0;
  bool has_leader = false;
  const auto time_up = base::Deadline::after(request.arguments.value("max_seconds", HUGE_VAL));
  try {
    screen_variants(judge, request, variants, tuning.variants, progress, time_up);
    sort_by_time(tuning.variants);
    has_leader = true;
    hold_finals(judge, request, tuning.variants, leader, time_up, progress);
    confirm_winner(judge, request, tuning.variants, leader, progress);
  } catch (const base::Cancelled&) {
    if (!request.arguments.value("partial", false)) throw;
    tuning.interrupted = true;
  }
  for (const Variant& variant : variants) {
    const auto is_it = [&](const TunedVariant& tried) {
      return tried.variant.constants == variant.constants;
    };
    if (std::ranges::none_of(tuning.variants, is_it)) tuning.untried.push_back(label_of(variant));
  }
  if (leader > 0) std::swap(tuning.variants.front(), tuning.variants[leader]);
  sort_by_time(std::span(tuning.variants).subspan(has_leader ? 1 : 0));
  return tuning;
}

Json to_json(const Tuning& tuning) {
  Json json{{"variants", Json::array()},
            {"best", nullptr},
            {"interrupted", tuning.interrupted},
            {"untried", tuning.untried}};
  for (const TunedVariant& tried : tuning.variants) {
    const Json evaluation = judge::to_json(tried.evaluation);
    json["variants"].push_back({{"constants", tried.variant.constants},
                                {"verdict", evaluation["verdict"]},
                                {"findings", evaluation["findings"]},
                                {"timing", evaluation["timing"]},
                                {"shapes", evaluation["shapes"]},
                                {"time_us", tried.evaluation.timing ? Json(time_of(tried)) : Json()},
                                {"contest", contest_json(tried.contest)}});
  }
  if (const TunedVariant* best = tuning.best()) {
    json["best"] = json["variants"].front();
    json["best"]["kernel_code"] = best->variant.code;
  }
  return json;
}

std::string render(const Tuning& tuning, const judge::RenderOptions& options) {
  if (tuning.variants.empty()) return "Interrupted before any variant was judged.\n";
  std::size_t width = 0;
  std::size_t right = 0;
  for (const TunedVariant& tried : tuning.variants) {
    width = std::max(width, label_of(tried.variant).size());
    right += tried.evaluation.correct() ? 1 : 0;
  }
  std::string text = fmt::format("{} of {} variants are correct\n", right, tuning.variants.size());
  if (tuning.best() != nullptr && tuning.best()->evaluation.shapes)
    text += "Times and speedups are over all shapes.\n";
  else if (options.speedup)
    text += baseline_line(tuning);
  const double winner_us = time_of(tuning.variants.front());
  bool has_level_rows = false;
  for (const TunedVariant& tried : tuning.variants) {
    text += fmt::format("  {:<{}}  ", label_of(tried.variant), width);
    if (const auto& timing = tried.evaluation.timing) {
      const double time_us = time_of(tried);
      const double behind = 100 * (time_us / winner_us - 1);
      const bool is_winner = &tried == tuning.best();
      const bool level = !is_winner && is_level(*timing, time_us, winner_us);
      has_level_rows |= level;
      text += fmt::format("{:>9}  {:>7}{}", base::format_microseconds(time_us),
                          is_winner ? "best" : fmt::format("{:+.1f}%", behind), level ? '~' : ' ');
      if (options.speedup)
        text += "  speedup " + times(store::summary_of(judge::to_json(tried.evaluation)).speedup.value_or(0));
      if (const auto& loop = timing->loop) {
        if (tried.evaluation.shapes) text += "  on " + timing->inputs + ":";
        text += fmt::format("  loop {}", base::format_microseconds(loop->candidate_us));
        if (options.speedup) text += ", " + times(loop->speedup.value);
        if (is_vague(loop->speedup)) text += " (noisy)";
      }
      if (tried.contest) {
        text += fmt::format("  against the leader: {} ({})", base::name_of(tried.contest->outcome),
                            render(tried.contest->speedup));
      }
    } else {
      text += why_rejected(tried.evaluation);
    }
    text += '\n';
  }
  if (has_level_rows) {
    text +=
        "~ one timing cannot tell it from the winner, which led the brief timings or won a final, and was "
        "then timed again.\n";
  }
  if (const auto* winner = tuning.best(); winner != nullptr && options.speedup && winner->evaluation.timing &&
                                          !winner->evaluation.shapes &&
                                          winner->evaluation.timing->speedup.high < 1)
    text += "No variant is as fast as the baseline.\n";
  if (!tuning.untried.empty())
    text +=
        fmt::format("{}, with {} not judged: {}\n", tuning.interrupted ? "Interrupted" : "The time was up",
                    tuning.untried.size(), base::shorten(base::join(tuning.untried, "; "), 600));
  else if (tuning.interrupted)
    text += "Interrupted before the last of the finals.\n";
  return base::printable(text);
}

void add_ids(ToolResult& result, const std::vector<std::string>& ids) {
  std::size_t width = 0;
  for (const std::string& id : ids) width = std::max(width, id.size());
  std::size_t row = 0;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    result.result["variants"][i]["kernel_id"] = ids[i];
    row = result.text.find("\n  ", row);  // Only the table's rows are indented.
    if (row != std::string::npos) result.text.insert(++row, fmt::format("{:<{}}", ids[i], width));
  }
}

}  // namespace winnow::service
