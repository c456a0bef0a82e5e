#include "report/scores.hpp"

#include <cmath>

namespace winnow::report {
namespace {

// Over the figures that are present.
class Mean {
 public:
  void add(Figure value) {
    sum_ += value.value_or(0);
    count_ += value ? 1 : 0;
  }
  Figure sum() const { return count_ > 0 ? Figure(sum_) : std::nullopt; }
  Figure value() const { return count_ > 0 ? Figure(sum_ / count_) : std::nullopt; }

 private:
  double sum_ = 0;
  int count_ = 0;
};

Json figures_json(const Scores& scores) {
  Json figures;
  figures["runs"] = scores.runs;
  figures["not_scored"] = scores.others;
  figures["built"] = base::or_null(scores.built);
  figures["correct"] = base::or_null(scores.fast(0));
  for (const char* p : {"0", "1", "2"}) figures["fast_p"][p] = base::or_null(scores.fast(std::stod(p)));
  figures["pass_at_k"]["1"] = base::or_null(scores.pass_at(1));
  figures["pass_at_k"][std::to_string(scores.repeats())] = base::or_null(scores.pass_at(scores.repeats()));
  figures["speedup"] = base::or_null(scores.speedup);
  figures["loop_speedup"] = base::or_null(scores.loop_speedup);
  figures["timing_definitions"] = {{"span", scores.definitions.span},
                                   {"device_time", scores.definitions.device_time}};
  figures["sol"] = base::or_null(scores.sol);
  figures["tokens"] = base::or_null(scores.tokens);
  figures["seconds"] = base::or_null(scores.seconds);
  figures["cost_usd"] = base::or_null(scores.cost_usd);
  figures["rejections"] = scores.rejections;
  return figures;
}

Json level_json(const Entries& entries) {
  const Entry& first = *entries.front();
  Json level;
  level["name"] = first.name;
  level["variant"] = base::or_null(first.variant);
  level["model"] = first.model;
  level["level"] = base::or_null(first.level);
  level["not_comparable"] = count_resized(entries);
  level["all"] = figures_json(Scores(entries));
  level["without_weak"] = figures_json(Scores(without_weak(entries)));
  return level;
}

}  // namespace

Scores::Scores(const Entries& entries) {
  Mean builds, logarithms, loop_logarithms, sols, token_counts, times, costs;
  std::map<std::pair<std::string_view, std::string_view>, Attempts> attempts;
  for (const Entry* entry : entries) {
    costs.add(entry->totals.cost_usd);
    if (!entry->unscored.empty()) continue;
    ++runs;
    builds.add(entry->built ? 1 : 0);
    token_counts.add(entry->tokens());
    times.add(entry->seconds);
    Attempts& problem = attempts[{entry->model, entry->problem_page}];
    ++problem.runs;
    const Standing& standing = entry->standing;
    if (!standing.correct()) {
      ++rejections[standing.rejection];
      continue;
    }
    ++problem.correct;
    sols.add(standing.sol);
    definitions.add(standing);
    if (standing.loop.speedup > 0.0) loop_logarithms.add(std::log(*standing.loop.speedup));
    const double measured = standing.speedup.value_or(0);
    if (measured > 0) logarithms.add(std::log(measured));
    speedups_.push_back(standing.comparison == "faster" ? measured : std::min(measured, 1.0));
  }
  others = entries.size() - runs;
  built = builds.value();
  if (const Figure mean = logarithms.value()) speedup = std::exp(*mean);
  if (const Figure mean = loop_logarithms.value()) loop_speedup = std::exp(*mean);
  sol = sols.value();
  tokens = token_counts.value();
  seconds = times.value();
  cost_usd = costs.sum();
  std::sort(speedups_.begin(), speedups_.end());
  for (const auto& [key, problem] : attempts) problems_.push_back(problem);
  std::stable_sort(problems_.begin(), problems_.end(),
                   [](Attempts a, Attempts b) { return a.runs < b.runs; });
}

Figure Scores::fast(double p) const {
  if (runs == 0) return std::nullopt;
  const auto first = p <= 0 ? speedups_.begin() : std::upper_bound(speedups_.begin(), speedups_.end(), p);
  return static_cast<double>(speedups_.end() - first) / static_cast<double>(runs);
}

Figure Scores::pass_at(std::size_t k) const {
  Mean chance;
  for (const Attempts problem : problems_) {
    if (problem.runs < k) continue;
    // C(wrong, k) / C(runs, k), a factor at a time so that nothing overflows.
    const std::size_t wrong = problem.runs - problem.correct;
    double all_wrong = wrong < k ? 0 : 1;
    for (std::size_t drawn = 0; drawn < k && all_wrong > 0; ++drawn) {
      all_wrong *= static_cast<double>(wrong - drawn) / static_cast<double>(problem.runs - drawn);
    }
    chance.add(1 - all_wrong);
  }
  return chance.value();
}

std::size_t Scores::repeats() const {
  return problems_.empty() ? 1 : problems_[(problems_.size() - 1) / 2].runs;
}

Entries without_weak(const Entries& entries) {
  Entries sound = entries;
  std::erase_if(sound, [](const Entry* entry) { return !entry->weakness.empty(); });
  return sound;
}

Json scores_json(const Entries& entries) {
  Json all = Json::array();
  for (const Entries& sweep : group_by(entries, &Entry::name)) {
    for (const Entries& variant : by_variant(sweep)) {
      for (const Entries& model : group_by(variant, &Entry::model)) {
        for (const Entries& level : group_by(model, &Entry::level_label)) all.push_back(level_json(level));
      }
    }
  }
  return all;
}

}  // namespace winnow::report
