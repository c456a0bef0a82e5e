#include "report/run_tables.hpp"

#include <fmt/core.h>

#include <functional>

namespace winnow::report {
namespace {

struct RunColumn {
  Column head;
  std::function<Cell(const Entry&)> cell;
  bool shown = true;
};

template <typename Member>
bool varies(const Entries& entries, Member member) {
  return std::any_of(entries.begin(), entries.end(),
                     [&](const Entry* entry) { return entry->*member != entries.front()->*member; });
}

Cell problem_cell(const Entry& entry) { return link_cell(entry.problem_link(), entry.weakness); }

Cell level_cell(const Entry& entry) {
  return {.text = entry.level ? std::to_string(*entry.level) : "", .key = entry.level};
}

Cell outcome_cell(const Entry& entry) {
  const Standing& standing = entry.standing;
  const std::string verdict = show_code(standing.verdict);
  const std::string reason = standing.rejection != standing.verdict ? standing.rejection : "";
  return {.text = verdict,
          .href = run_path(entry.id),
          .style = entry.unscored.empty() ? standing.verdict_style() : "plain",
          .mark = entry.unscored.empty()
                      ? reason
                      : list_of({entry.unscored != verdict ? entry.unscored : "", "not scored"}, ", ")};
}

Cell timed_cell(const Entry& entry, Figure value, std::string (*show)(Figure)) {
  return {.text = show(value), .key = value, .hint = value ? "" : entry.standing.why_untimed()};
}

Cell speedup_cell(const Entry& entry) {
  Cell cell = timed_cell(entry, entry.standing.speedup, show_ratio);
  cell.style = entry.standing.speedup_style();
  cell.mark = entry.standing.speedup_mark();
  if (entry.standing.speedup && !entry.standing.resized.empty()) {
    cell.mark = list_of({cell.mark, "not comparable"});
    cell.hint = "at other sizes: " + entry.standing.resized;
  }
  return cell;
}

Cell loop_cell(const Entry& entry) { return entry.standing.loop.cell(entry.standing.why_no_loop()); }

// The speedup of the best of `runs`. It was chosen across the definitions, if they differ.
Cell best_speedup_cell(const Entry& best, const Entries& runs) {
  Cell cell = speedup_cell(best);
  if (const Definitions definitions = definitions_of(runs); definitions.mixed())
    cell.mark = list_of({cell.mark, definitions.mark()});
  return cell;
}

Cell reported_cell(Figure value, std::string (*show)(Figure)) {
  return {.text = show(value), .key = value, .hint = value ? "" : "not reported"};
}

std::size_t count_correct(const Entries& runs) {
  return std::count_if(runs.begin(), runs.end(), [](const Entry* run) { return run->standing.correct(); });
}

Cell best_cell(const Entries& runs) {
  if (runs.empty()) return {.style = "result", .hint = "no run"};
  const Entry& best = **std::min_element(runs.begin(), runs.end(), better_run);
  Cell cell = best.standing.speedup ? best_speedup_cell(best, runs) : outcome_cell(best);
  if (!best.standing.speedup) {
    cell.hint = std::exchange(cell.mark, "");
    cell.key = 0;
    if (!best.unscored.empty()) cell.text = best.unscored;
  }
  cell.href = run_path(best.id);
  cell.style += " result";
  cell.mark = list_of({cell.mark, around("loop ", show_ratio(best.standing.loop.speedup))});
  if (runs.size() > 1)
    cell.mark = list_of({cell.mark, fmt::format("{}/{}", count_correct(runs), runs.size())});
  return cell;
}

// Starts a table of problems, with their levels and variants where those differ.
class ProblemRows {
 public:
  ProblemRows(const Entries& entries, Table& table)
      : table_(table), levels_(varies(entries, &Entry::level)), variants_(varies(entries, &Entry::variant)) {
    table.filters = true;
    table.columns = {{"Problem"}};
    if (levels_) table.columns.push_back({"Level", true});
    if (variants_) table.columns.push_back({"Variant"});
  }

  std::vector<Cell>& add(const Entries& runs) {
    const Entry& marked = **std::max_element(runs.begin(), runs.end(), [](const Entry* a, const Entry* b) {
      return a->weakness.size() < b->weakness.size();
    });
    std::vector<Cell>& row = table_.rows.emplace_back(1, problem_cell(marked));
    if (levels_) row.push_back(level_cell(marked));
    if (variants_) row.push_back({marked.variant.value_or("")});
    return row;
  }

 private:
  Table& table_;
  bool levels_;
  bool variants_;
};

}  // namespace

Cell link_cell(const Link& link, std::string mark) {
  return {.text = link.label, .href = link.href, .style = wrapping_for(link.label), .mark = std::move(mark)};
}

Cell model_cell(const Entry& entry) {
  return link_cell(entry.model_link(), entry.scripted ? "scripted" : "");
}

Table runs_table(const Entries& entries, ListOf subject) {
  const auto device = [](const Entry& run) { return list_of({run.device, run.precision}); };
  Entries timed = entries;
  std::erase_if(timed, [](const Entry* run) { return run->device.empty(); });
  std::vector<RunColumn> columns{
      {{"Run", true},
       [](const Entry& run) {
         return Cell{std::to_string(run.id), run.id, run_path(run.id)};
       }},
      {{"Problem"}, problem_cell, subject != ListOf::Models},
      {{"Level", true}, level_cell, varies(entries, &Entry::level)},
      {{"Sweep"},
       [](const Entry& run) { return link_cell(run.sweep_link()); },
       varies(entries, &Entry::name)},
      {{"Model"}, model_cell, subject != ListOf::Problems},
      {{"Device"}, [&](const Entry& run) { return Cell{device(run)}; }, group_by(timed, device).size() > 1},
      {{"Outcome"}, outcome_cell},
      {{"Speedup", true}, speedup_cell},
      {{"Loop", true, "Speedup of calls back to back"}, loop_cell},
      {{"Kernel", true, "Median time of one call"},
       [](const Entry& run) { return timed_cell(run, run.standing.candidate_us, show_micros); }},
      {{"SOL", true, "Share of the speed of light"},
       [](const Entry& run) { return timed_cell(run, run.standing.sol, show_share); }},
      {{"Turns", true}, [](const Entry& run) { return reported_cell(run.totals.turns, show_count); }},
      {{"Tokens", true}, [](const Entry& run) { return reported_cell(run.tokens(), show_count); }},
      {{"Wall clock", true}, [](const Entry& run) { return reported_cell(run.seconds, show_seconds); }}};
  std::erase_if(columns, [](const RunColumn& column) { return !column.shown; });

  Table table{.id = "runs", .label = "Runs", .filters = true};
  for (const RunColumn& column : columns) table.columns.push_back(column.head);
  for (const Entry* entry : entries) {
    std::vector<Cell>& row = table.rows.emplace_back();
    for (const RunColumn& column : columns) row.push_back(column.cell(*entry));
  }
  return table;
}

Table problems_by_model(const Entries& entries) {
  Table table{.id = "matrix", .label = "Problems by model"};
  ProblemRows rows(entries, table);
  std::map<std::string_view, std::size_t> places;
  for (const Entries& model : group_by(entries, &Entry::model)) {
    places.emplace(model.front()->model, places.size());
    table.columns.push_back({model.front()->model_link().label, true});
  }
  for (const Entries& problem : by_problem(entries)) {
    std::vector<Entries> cells(places.size());
    for (const Entry* run : problem) cells[places.at(run->model)].push_back(run);
    std::vector<Cell>& row = rows.add(problem);
    for (const Entries& runs : cells) row.push_back(best_cell(runs));
  }
  return table;
}

Table problems_table(const Entries& entries) {
  Table table{.id = "problems", .label = "Problems"};
  ProblemRows rows(entries, table);
  table.columns.insert(table.columns.end(), {{"Runs", true},
                                             {"Correct", true},
                                             {"Best speedup", true},
                                             {"Loop", true},
                                             {"Kernel", true},
                                             {"SOL", true},
                                             {"By"}});
  for (const Entries& runs : by_problem(entries)) {
    const Entry& best = **std::min_element(runs.begin(), runs.end(), better_run);
    Cell speedup = best_speedup_cell(best, runs);
    if (best.standing.speedup) speedup.href = run_path(best.id);
    std::vector<Cell>& row = rows.add(runs);
    row.insert(row.end(),
               {reported_cell(runs.size(), show_count), reported_cell(count_correct(runs), show_count),
                speedup, loop_cell(best), timed_cell(best, best.standing.candidate_us, show_micros),
                timed_cell(best, best.standing.sol, show_share),
                best.standing.correct() ? model_cell(best) : Cell{.hint = "no correct kernel"}});
  }
  return table;
}

}  // namespace winnow::report
