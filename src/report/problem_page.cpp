#include <set>

#include "report/embedded.hpp"
#include "report/pages.hpp"
#include "report/run_tables.hpp"
#include "report/score_tables.hpp"

namespace winnow::report {
namespace {

// The fastest few that differ from each other. `ranked` is in the order of better_run.
std::vector<View> best_kernels(const Entries& ranked, const store::Store& store) {
  constexpr std::size_t kShown = 3;
  std::vector<View> views;
  std::set<std::string> seen;
  for (const Entry* entry : ranked) {
    const Standing& standing = entry->standing;
    if (!standing.correct() || views.size() == kShown) break;
    const auto outline = store.outline(entry->id);
    if (!outline || !seen.insert(outline->run.kernel_code).second) continue;
    const Link run = entry->run_link();
    views.emplace_back()
        .set("rank", std::to_string(views.size()))
        .set("first", views.size() == 1)
        .set("speedup", list_of({show_ratio(standing.speedup), standing.speedup_mark()}))
        .set("tone", standing.speedup_style())
        .set("model", entry->model_link().label)
        .set("figures", list_of({around("", show_ratio(standing.loop.speedup), " in a loop"),
                                 show_micros(standing.candidate_us), entry->device, entry->precision}))
        .set("run", run.label)
        .set("href", run.href)
        .set("code", outline->run.kernel_code);
  }
  return views;
}

}  // namespace

Page problem_page(const Entries& entries, const store::Store& store) {
  Entries ranked = entries;
  std::ranges::sort(ranked, better_run);
  const Entry& first = *entries.front();
  const Link self = first.problem_link();
  const auto marked =
      std::ranges::find_if(entries, [](const Entry* entry) { return !entry->standing.weakness.empty(); });
  View view;
  view.set("heading", self.label)
      .set("context",
           list_of({"problem", first.level ? first.level_label() : "", first.variant.value_or("")}))
      .set("definitions", definitions_of(entries).notice("run"))
      .set("cards", score_cards(entries))
      .set("best", best_kernels(ranked, store))
      .set("runs", runs_table(ranked, ListOf::Models).render(root_from(self.href)));
  if (const std::size_t resized = count_resized(entries); resized > 0)
    view.set("resized", show_count(resized, "run"));
  if (marked != entries.end()) {
    view.set("weakness", (*marked)->standing.weakness).set("weak_href", (*marked)->run_link().href);
  }
  if (const auto outline = store.outline(first.id)) {
    view.set("source", outline->run.problem_source).set("source_path", outline->run.problem_path);
  }
  return {self.href,  self.label, {{"Problems", kProblemsPath}},
          self.label, true,       view.render(embedded::report_problem_html())};
}

}  // namespace winnow::report
