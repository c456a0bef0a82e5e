#include "judge/stages/samples.hpp"

namespace winnow::judge {
namespace {

constexpr double kHostMargin = 0.1;
constexpr double kHostSlackUs = 5;  // Two sound ways to make one launch differ by a few microseconds.
constexpr double kUnseenFactor = 1.25;

std::vector<double> overheads(const Samples& samples) {
  std::vector<double> values;
  for (const Block& block : samples.blocks) {
    for (const Sample& sample : block) values.push_back(sample.round_trip - sample.host);
  }
  return values;
}

}  // namespace

std::vector<double> Samples::all(Metric metric) const {
  std::vector<double> values;
  for (const Block& block : blocks) {
    for (const Sample& sample : block) values.push_back(sample.*metric);
  }
  return values;
}

std::vector<double> Samples::per_block(Metric metric) const {
  std::vector<double> medians;
  medians.reserve(blocks.size());
  for (const Block& block : blocks) medians.push_back(measure::median(Samples{{block}}.all(metric)));
  return medians;
}

Times Samples::times() const {
  return {measure::summarise(all(&Sample::span)), measure::summarise(all(&Sample::kernel)),
          measure::summarise(all(&Sample::host))};
}

Metric headline_metric(const Samples& baseline, const Samples& candidate) {
  const auto always_busy = [](const Samples& side) {
    return measure::quantile(side.per_block(&Sample::span), 0) > 0;
  };
  return always_busy(baseline) && always_busy(candidate) ? &Sample::span : &Sample::host;
}

measure::Ratio speedup_in(Metric metric, const Samples& baseline, const Samples& candidate) {
  return measure::paired_ratio(baseline.per_block(metric), candidate.per_block(metric));
}

bool is_clearly_slower_on_host(const Samples& baseline, const Samples& candidate) {
  const double extra =
      measure::median(candidate.all(&Sample::host)) - measure::median(baseline.all(&Sample::host));
  return extra > kHostSlackUs && speedup_in(&Sample::host, baseline, candidate).high < 1 - kHostMargin;
}

bool is_slower_on_unseen(const std::vector<Sample>& unseen, const Samples& known) {
  const auto always_slower = [&](Metric metric, double slack_us) {
    const double usual = measure::quantile(known.all(metric), 0.75);
    return std::all_of(unseen.begin(), unseen.end(),
                       [&](const Sample& s) { return s.*metric > kUnseenFactor * usual + slack_us; });
  };
  return !unseen.empty() && (always_slower(&Sample::span, 1) || always_slower(&Sample::host, 20));
}

std::optional<double> unaccounted_us(const Samples& baseline, const Samples& candidate, double hand_over_us) {
  constexpr double kSlackUs = 1000;
  const double usual = measure::median(overheads(baseline));
  // The least, because a busy machine only ever adds. Reading many launches' records takes longer too.
  const double least = measure::quantile(overheads(candidate), 0);
  const double explained =
      2 * usual + hand_over_us + kSlackUs + measure::median(candidate.all(&Sample::host)) / 2;
  return least > explained ? std::optional(least - usual) : std::nullopt;
}

}  // namespace winnow::judge
