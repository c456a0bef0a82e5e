#include "service/contest.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/json.hpp"
#include "base/random.hpp"
#include "measure/stopping.hpp"
#include "store/tried.hpp"

namespace winnow::service {

ToolRequest contest_request(ToolRequest request, base::Source challenger, base::Source holder) {
  request.tool = kRunCorrectness;
  request.arguments = Json::object();
  request.kernel = std::move(challenger);
  request.opponent = std::move(holder);
  judge::Options& options = request.options;
  options.seed = base::derive_seed(base::random_seed(), "contest");
  options.baseline = "eager";
  // Both have been through these, which take long and do not bear on a time.
  options.sanitize = options.robust = options.vary_shapes = options.energy = false;
  options.protocol = judge::Protocol::Winnow;
  return request;
}

ToolRequest holder_alone(ToolRequest contest) {
  contest.kernel = std::exchange(contest.opponent, {});
  return contest;
}

bool holder_failed(const judge::Evaluation& contest) {
  return judge::has_code(contest.findings, judge::Code::BadBaseline);
}

Margin margin_of(const judge::Evaluation& contest) {
  using measure::Outcome;
  constexpr double kLeastWeightedGain = 1.02;
  const judge::Timing& timing = contest.timing.value();
  if (!contest.shapes) {
    const bool leads = timing.outcome == Outcome::Tie && timing.timer != "clock" &&
                       timing.speedup.low > 1 + measure::StoppingRule::for_gpu().margin;
    return {timing.outcome, timing.speedup, leads};
  }

  const auto& each = contest.shapes->each;
  const auto any = [&](Outcome outcome) {
    return std::ranges::count(each, outcome, &judge::ShapeTiming::outcome) > 0;
  };
  const std::optional<double> weighted =
      contest.suite ? contest.suite->ranking_speedup : contest.shapes->weighted_speedup;
  const double overall = weighted.value_or(contest.shapes->mean_speedup);
  // As if all shapes erred in one direction.
  Margin margin{.speedup = {overall, overall, overall}};
  for (const judge::ShapeTiming& shape : each) {
    const double share = shape.weight.value_or(1 / static_cast<double>(each.size()));
    margin.speedup.low *= std::pow(shape.speedup.low / shape.speedup.value, share);
    margin.speedup.high *= std::pow(shape.speedup.high / shape.speedup.value, share);
  }
  if (any(Outcome::Faster) && (weighted ? *weighted > kLeastWeightedGain : !any(Outcome::Slower))) {
    margin.outcome = Outcome::Faster;
  } else if (any(Outcome::Slower) && weighted.value_or(0) < 1) {
    margin.outcome = Outcome::Slower;
  }
  return margin;
}

std::string render(const measure::Ratio& speedup) {
  return fmt::format("{:.2f}x, {:.2f} to {:.2f}", speedup.value, speedup.low, speedup.high);
}

double hopeless_factor(bool gpu) { return gpu ? 1.3 : 2.5; }

double ranking_time(const judge::Evaluation& evaluation) {
  return store::summary_of(judge::to_json(evaluation)).time_us.value_or(HUGE_VAL);
}

}  // namespace winnow::service
