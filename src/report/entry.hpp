// What the tables and the scores need to know of a run. Small, since a site holds one for every run.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "report/format.hpp"
#include "report/widgets.hpp"
#include "store/run.hpp"

namespace winnow::report {

// Calls back to back, as an eager program makes them. All absent from a result that was timed as a span.
struct LoopTimes {
  LoopTimes() = default;
  explicit LoopTimes(Field loop);

  std::string comparison;
  Figure speedup;
  Figure candidate_us;
  Figure reference_us;

  Cell cell(const std::string& why_absent) const;
};

// The result of judging one kernel.
struct Standing {
  Standing() = default;
  Standing(std::string outcome, Field evaluation);

  std::string verdict;     // Or "no_kernel".
  std::string comparison;  // "faster", "slower" or "tie"; empty if not timed.
  Figure speedup;
  Figure candidate_us;
  Figure reference_us;
  LoopTimes loop;
  std::string definition;  // Of the times: "span" or "device_time"; empty if not timed.
  std::string baseline;    // As --baseline names it; empty if not timed.
  Figure sol;
  std::string rejection;  // The code of the first error.
  std::string weakness;   // "weak problem", "weak baseline", both or empty.
  std::string resized;    // As show_sizes gives it. Such a result is not comparable with others.

  bool correct() const { return verdict == "correct"; }
  bool timed_as_span() const { return definition == "span"; }
  // False if the problem or the machine was at fault.
  bool speaks_for_the_model() const;
  // The CSS classes for the verdict and for the speedup.
  std::string verdict_style() const;
  std::string speedup_style() const;
  std::string why_untimed() const;
  std::string why_no_loop() const;
  // To go beside the speedup: "tie", "span", both or nothing.
  std::string speedup_mark() const;
};

// How many results each definition of time has given, and against what. Whatever pools
// different ones must say so.
struct Definitions {
  std::size_t span = 0;
  std::size_t device_time = 0;
  std::set<std::string> baselines;

  void add(const Standing& standing);
  bool mixed() const { return (span > 0 && device_time > 0) || baselines.size() > 1; }
  // "mixed: 2 span, 3 device time", "span" or nothing; and perhaps "mixed baselines".
  std::string mark() const;
  // The same in sentences. `noun` is what was counted.
  std::string notice(std::string_view noun) const;
};

struct Entry {
  // `kernels` matter only to a run without a correct kernel: they tell how far it got.
  Entry(const store::Run& run, const store::Totals& sums, const std::vector<store::Kernel>& kernels);

  std::int64_t id = 0;
  std::string name;
  std::optional<std::string> variant;
  std::string model;
  std::string problem;
  std::optional<int> level;
  std::string problem_page;  // Also its identity: a problem with another source is another problem.
  std::string device;
  std::string precision;
  std::string started;
  Figure seconds;
  store::Totals totals;
  Standing standing;
  bool finished = false;
  bool scripted = false;
  bool built = false;
  std::string unscored;  // Why the run says nothing about its model. Empty if it counts.
  std::string weakness;  // Of its problem, as any run of the sweep found it: see mark_weak_problems.

  Figure tokens() const;
  Link run_link() const;
  Link sweep_link() const;
  Link variant_link() const;
  Link model_link() const;
  Link problem_link() const;
  std::string level_label() const;
};

using Entries = std::vector<const Entry*>;

// "N 4096 → 512, M 8 → 2", from the sizes that --set, --fit or --vary-shapes has changed.
std::string show_sizes(Field sizes);
std::size_t count_resized(const Entries& entries);
Definitions definitions_of(const Entries& entries);
// The CSS classes for a speedup.
std::string comparison_style(std::string_view comparison, Figure speedup);

std::string run_path(std::int64_t id);

// A weak baseline shows only in runs that got as far as timing. Leaving out those alone would drop successes
// and keep failures, so the mark goes to every run of the problem in that sweep.
void mark_weak_problems(const std::vector<Entry*>& entries);

// In the natural order of the keys; each group keeps the order of `entries`.
template <typename KeyOf>
std::vector<Entries> group_by(const Entries& entries, KeyOf key_of) {
  std::map<std::string, Entries, decltype(&natural_less)> sorted(natural_less);
  for (const Entry* entry : entries) sorted[std::invoke(key_of, *entry)].push_back(entry);
  std::vector<Entries> groups;
  groups.reserve(sorted.size());
  for (auto& [key, group] : sorted) groups.push_back(std::move(group));
  return groups;
}

std::vector<Entries> by_variant(const Entries& entries);
std::vector<Entries> by_problem(const Entries& entries);

// Correct runs by speedup, then those that count, then the rest.
bool better_run(const Entry* a, const Entry* b);

}  // namespace winnow::report
