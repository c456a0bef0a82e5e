#include <fmt/core.h>

#include "report/embedded.hpp"
#include "report/pages.hpp"
#include "report/run_tables.hpp"
#include "report/score_tables.hpp"

namespace winnow::report {
namespace {

constexpr std::size_t kLatestRuns = 25;

std::string period_of(const Entries& entries) {
  if (entries.empty()) return "";
  const auto [first, last] = std::minmax_element(
      entries.begin(), entries.end(), [](const Entry* a, const Entry* b) { return a->started < b->started; });
  const std::string from = (*first)->started.substr(0, 10);
  const std::string to = (*last)->started.substr(0, 10);
  return from == to ? from : list_of({from, to}, " to ");
}

// A page over many runs. Each kind fills the sections of group.html that suit it.
class Overview {
 public:
  Overview(const char* kind, const Link& self, std::vector<Link> parents, const Entries& entries)
      : page_{self.href, list_of({self.label, kind}), std::move(parents), self.label}, entries_(entries) {
    view_.set("context", list_of({kind, period_of(entries)}))
        .set("heading", self.label)
        .set("definitions", definitions_of(entries).notice("run"))
        .set("empty", entries.empty());
    if (const std::size_t resized = count_resized(entries); resized > 0)
      view_.set("resized", show_count(resized, "run"));
    if (self.href == kIndexPath) page_.label.clear();
    if (!entries.empty()) view_.set("cards", score_cards(entries));
  }

  Overview& table(const std::string& section, const Table& table) {
    view_.set(section, table.render(root_from(page_.path)));
    return *this;
  }

  Overview& scores(const char* heading, const Grouping& grouping) {
    view_.set("scores_heading", heading);
    return totals("scores", grouping);
  }

  // With all the problems, and again without the weak ones if there are any.
  Overview& totals(const std::string& section, const Grouping& grouping) {
    table(section, score_table(section, grouping));
    Entries weak = entries_;
    std::erase_if(weak, [](const Entry* entry) { return entry->weakness.empty(); });
    if (weak.empty()) return *this;
    view_.set("weak_problems", show_count(by_problem(weak).size(), "problem"));
    return table("sound_" + section, score_table("sound_" + section, with_sound_problems_only(grouping)));
  }

  Overview& comparison(const Grouping& grouping) {
    view_.set("compares", true).set("curve", fast_curve(grouping));
    return table("rejections", rejection_table(grouping));
  }

  // What a sweep's page and a variant's have in common.
  Overview& models() {
    Grouping models{{{"Model"}}};
    const bool variants = by_variant(entries_).size() > 1;
    Grouping rows = models;
    if (variants) rows.columns.push_back({"Variant"});
    for (const Entries& model : group_by(entries_, &Entry::model)) {
      models.groups.push_back({{model_cell(*model.front())}, model});
      for (const Entries& variant : by_variant(model)) {
        rows.groups.push_back({{model_cell(*variant.front())}, variant});
        if (variants) rows.groups.back().labels.push_back({variant.front()->variant_link().label});
      }
    }
    if (several_levels()) totals("level_scores", with_levels(rows));
    return scores("Models", rows).comparison(models).table("matrix", problems_by_model(entries_));
  }

  Overview& runs(const std::string& heading, const Entries& entries, ListOf subject) {
    view_.set("runs_heading", heading);
    return table("runs", runs_table(entries, subject));
  }

  bool several_levels() const { return group_by(entries_, &Entry::level_label).size() > 1; }

  Page page() {
    page_.body = view_.render(embedded::report_group_html());
    return std::move(page_);
  }

 private:
  Page page_;
  const Entries& entries_;
  View view_;
};

Grouping linked_groups(const char* heading, const std::vector<Entries>& groups, Link (Entry::*link)() const) {
  Grouping grouping{{{heading}}};
  for (const Entries& group : groups)
    grouping.groups.push_back({{link_cell((group.front()->*link)())}, group});
  return grouping;
}

Page model_page(const Entries& entries) {
  const Entry& first = *entries.front();
  Overview overview(first.scripted ? "scripted model" : "model", first.model_link(),
                    {first.sweep_link(), first.variant_link()}, entries);
  const Grouping levels = with_levels({{}, {{{}, entries}}});
  Grouping rows = levels;
  if (overview.several_levels())
    rows.groups.push_back({{{.text = "all levels", .style = "nowrap"}}, entries});
  Entries in_order;
  for (const Entries& problem : by_problem(entries))
    in_order.insert(in_order.end(), problem.begin(), problem.end());
  return overview.scores("Levels", rows).comparison(levels).runs("Runs", in_order, ListOf::Problems).page();
}

Page variant_page(const Entries& entries) {
  const Entry& first = *entries.front();
  return Overview("variant", first.variant_link(), {first.sweep_link()}, entries).models().page();
}

Page sweep_page(const Entries& entries) {
  const Grouping variants = linked_groups("Variant", by_variant(entries), &Entry::variant_link);
  return Overview("sweep", entries.front()->sweep_link(), {}, entries)
      .table("variants", score_table("variants", variants))
      .models()
      .page();
}

Page index_page(const Entries& entries) {
  std::vector<Entries> sweeps = group_by(entries, &Entry::name);
  std::sort(sweeps.begin(), sweeps.end(),
            [](const Entries& a, const Entries& b) { return a.back()->id > b.back()->id; });
  const Entries latest(entries.rbegin(), entries.rbegin() + std::min(entries.size(), kLatestRuns));
  return Overview("", {"All runs", kIndexPath}, {}, entries)
      .scores("Sweeps", linked_groups("Name", sweeps, &Entry::sweep_link))
      .runs(latest.size() < entries.size() ? fmt::format("The latest {} runs", latest.size()) : "Runs",
            latest, ListOf::Both)
      .page();
}

Page problems_page(const Entries& entries) {
  return Overview("", {"Problems", kProblemsPath}, {}, entries)
      .table("problems", problems_table(entries))
      .page();
}

}  // namespace

std::vector<PagePlan> plan_overviews(const Entries& entries) {
  std::vector<PagePlan> plans;
  for (const Entries& sweep : group_by(entries, &Entry::name)) {
    for (const Entries& variant : by_variant(sweep)) {
      for (const Entries& model : group_by(variant, &Entry::model)) {
        plans.push_back({model.front()->model_link().href, model, model_page});
      }
      plans.push_back({variant.front()->variant_link().href, variant, variant_page});
    }
    plans.push_back({sweep.front()->sweep_link().href, sweep, sweep_page});
  }
  plans.push_back({kProblemsPath, entries, problems_page});
  plans.push_back({kIndexPath, entries, index_page});
  return plans;
}

}  // namespace winnow::report
