#include "report/score_tables.hpp"

#include <fmt/core.h>

#include <cmath>

#include "report/plot.hpp"
#include "report/scores.hpp"

namespace winnow::report {
namespace {

std::vector<Scores> scores_of(const Grouping& grouping) {
  std::vector<Scores> scores;
  scores.reserve(grouping.groups.size());
  for (const Group& group : grouping.groups) scores.emplace_back(group.entries);
  return scores;
}

std::string group_label(const Group& group) {
  std::string label;
  for (const Cell& cell : group.labels) label = list_of({label, cell.text});
  return label;
}

std::string unscored_note(const Scores& scores) {
  return scores.others > 0 ? fmt::format("+{} not scored", show_count(Figure(scores.others))) : "";
}

std::vector<Cell> score_cells(const Scores& scores, std::size_t k) {
  const auto cell = [&scores](Figure value, std::string (*show)(Figure), const char* why = "") {
    return Cell{.text = show(value),
                .key = value,
                .hint = value              ? ""
                        : scores.runs == 0 ? "no run counts"
                                           : why};
  };
  std::vector<Cell> cells{{.text = show_count(Figure(scores.runs)),
                           .key = scores.runs,
                           .style = "stacked",
                           .mark = unscored_note(scores)},
                          cell(scores.built, show_share),
                          cell(scores.fast(0), show_share),
                          cell(scores.fast(1), show_share),
                          cell(scores.fast(2), show_share),
                          cell(scores.pass_at(1), show_share)};
  if (k > 1) cells.push_back(cell(scores.pass_at(k), show_share, "no problem has that many runs"));
  Cell& speedup = cells.emplace_back(cell(scores.speedup, show_ratio, "no correct run was timed"));
  speedup.mark = scores.definitions.mark();
  speedup.style = "stacked";
  cells.insert(cells.end(), {cell(scores.loop_speedup, show_ratio, "no correct run has it"),
                             cell(scores.sol, show_share, "no correct run has it"),
                             cell(scores.tokens, show_count, "not reported"),
                             cell(scores.cost_usd, show_dollars, "no price known"),
                             cell(scores.seconds, show_seconds, "not recorded")});
  return cells;
}

}  // namespace

Grouping with_levels(const Grouping& grouping) {
  Grouping finer{grouping.columns};
  finer.columns.push_back({"Level"});
  for (const Group& group : grouping.groups) {
    for (const Entries& level : group_by(group.entries, &Entry::level_label)) {
      finer.groups.push_back({group.labels, level});
      finer.groups.back().labels.push_back({.text = level.front()->level_label(), .style = "nowrap"});
    }
  }
  return finer;
}

Grouping with_sound_problems_only(Grouping grouping) {
  for (Group& group : grouping.groups) group.entries = without_weak(group.entries);
  return grouping;
}

Html score_cards(const Entries& entries) {
  const Scores all(entries);
  const Scores sound(without_weak(entries));
  const auto without = [&](const std::string& figure, const char* otherwise) {
    return sound.runs != all.runs && !figure.empty() ? figure + " without weak problems" : otherwise;
  };
  const char* why = "no run counts yet";
  return facts(
      "cards",
      {{"Runs", show_count(Figure(all.runs)), "",
        list_of({show_count(by_problem(entries).size(), "problem"), unscored_note(all)})},
       {"Correct", show_share(all.fast(0)), why, without(show_share(sound.fast(0)), "of the runs")},
       {"Faster than the reference", show_share(all.fast(1)), why,
        without(show_share(sound.fast(1)), "of the runs; a tie is not faster")},
       {"Speedup, geometric mean", show_ratio(all.speedup), all.runs > 0 ? "no correct run" : why,
        list_of({without(show_ratio(sound.speedup), "of the correct runs"), all.definitions.mark()})},
       {"In a loop, geometric mean", show_ratio(all.loop_speedup), all.runs > 0 ? "no run has it" : why,
        without(show_ratio(sound.loop_speedup), "what an eager program gets")}});
}

Table score_table(std::string id, const Grouping& grouping) {
  const std::vector<Scores> scores = scores_of(grouping);
  std::size_t k = 1;
  for (const Scores& one : scores) k = std::max(k, one.repeats());

  Table table{.id = std::move(id), .label = "Scores", .columns = grouping.columns};
  table.columns.insert(table.columns.end(),
                       {{"Runs", true},
                        {"Built", true, "Runs with a kernel that got past the build"},
                        {"Correct", true, "fast_0: runs that end with a correct kernel"},
                        {"fast_1", true, "Runs that are correct and clearly faster than the reference"},
                        {"fast_2", true, "Runs that are correct and more than twice as fast"},
                        {"pass@1", true, "The chance that one run of a problem is correct"}});
  if (k > 1) {
    table.columns.push_back({fmt::format("pass@{}", k), true,
                             fmt::format("The chance that any of {} runs of a problem is correct", k)});
  }
  table.columns.insert(table.columns.end(),
                       {{"Speedup", true, "Geometric mean over the correct runs"},
                        {"Loop", true, "The same for calls back to back, which an eager program gets"},
                        {"SOL", true, "Mean share of the speed of light over the correct runs"},
                        {"Tokens", true, "Mean for a run"},
                        {"Cost", true, "Of all the runs"},
                        {"Time", true, "Mean wall clock of a run"}});
  for (std::size_t i = 0; i < scores.size(); ++i) {
    std::vector<Cell>& row = table.rows.emplace_back(grouping.groups[i].labels);
    for (Cell& cell : score_cells(scores[i], k)) row.push_back(std::move(cell));
  }
  return table;
}

Table rejection_table(const Grouping& grouping) {
  const std::vector<Scores> scores = scores_of(grouping);
  std::map<std::string, std::size_t> totals;
  for (const Scores& one : scores) {
    for (const auto& [reason, count] : one.rejections) totals[reason] += count;
  }
  std::vector<std::pair<std::string, std::size_t>> reasons(totals.begin(), totals.end());
  std::stable_sort(reasons.begin(), reasons.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });

  Table table{.id = "rejections", .label = "Reasons for rejection", .columns = {{"Reason"}}};
  for (const Group& group : grouping.groups) table.columns.push_back({group_label(group), true});
  for (const auto& [reason, total] : reasons) {
    std::vector<Cell>& row = table.rows.emplace_back(1, Cell{.text = reason, .style = "mono"});
    for (const Scores& one : scores) {
      const auto found = one.rejections.find(reason);
      const Figure count = found != one.rejections.end() ? found->second : 0;
      row.push_back({.text = show_count(count), .key = count, .style = count > 0.0 ? "" : "plain"});
    }
  }
  return table;
}

Html fast_curve(const Grouping& grouping) {
  constexpr int kFirstPower = -2, kLastPower = 4, kStepsPerDoubling = 24, kColours = 6;
  Plot plot{"The share of runs that are correct and more than p times as fast as the reference",
            {"p: speedup over the reference", std::exp2(kFirstPower), std::exp2(kLastPower), true},
            {"fast_p: share of runs", 0, 1}};
  for (int power = kFirstPower; power <= kLastPower; ++power) {
    plot.x.ticks.push_back({std::exp2(power), fmt::format("{:g}×", std::exp2(power))});
  }
  for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0}) {
    plot.y.ticks.push_back({share, fmt::format("{:g}%", share * 100)});
  }
  bool any_correct = false;
  for (const Group& group : grouping.groups) {
    const Scores scores(group.entries);
    if (scores.runs == 0) continue;
    any_correct |= scores.fast(0) > 0.0;
    const std::size_t place = plot.series.size();
    Series curve{group_label(group) + around(" (", scores.definitions.mark(), ")"),
                 fmt::format("s{}{}", place % kColours, place / kColours % 2 == 1 ? " dashed" : ""),
                 Series::Shape::Steps};
    for (int step = kFirstPower * kStepsPerDoubling; step <= kLastPower * kStepsPerDoubling; ++step) {
      const double p = std::exp2(static_cast<double>(step) / kStepsPerDoubling);
      curve.points.push_back({p, scores.fast(p).value()});
    }
    plot.series.push_back(std::move(curve));
  }
  return any_correct ? plot.render() : Html();
}

}  // namespace winnow::report
