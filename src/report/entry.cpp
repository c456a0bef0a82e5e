#include "report/entry.hpp"

#include <fmt/core.h>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "base/words.hpp"

namespace winnow::report {
namespace {

// Readable where the name allows, and unique by its hash whatever the name holds.
std::string page_path(std::string_view folder, std::string_view name, const base::LabelledHash& identity) {
  constexpr std::size_t kReadable = 48;
  std::string slug;
  for (const char byte : name.substr(0, kReadable)) {
    if (byte >= 'A' && byte <= 'Z') {
      slug += static_cast<char>(byte - 'A' + 'a');
    } else if ((byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9')) {
      slug += byte;
    } else if (!slug.empty() && slug.back() != '-') {
      slug += '-';
    }
  }
  if (!slug.empty() && slug.back() != '-') slug += '-';
  return fmt::format("{}/{}{}.html", folder, slug, identity.hex().substr(0, 12));
}

base::LabelledHash variant_identity(const Entry& entry) {
  return base::LabelledHash().add("name", entry.name).add("variant", entry.variant.value_or(""));
}

std::string or_else(const std::string& text, const char* stand_in) { return text.empty() ? stand_in : text; }

bool got_past_the_build(const std::string& verdict) {
  return base::one_of(verdict, {"correct", "incorrect", "crashed", "timeout"});
}

std::string why_unscored(const store::Run& run, const Standing& standing) {
  if (!run.finished) return or_else(show_code(run.ending), "unfinished");
  return standing.speaks_for_the_model() ? "" : show_code(standing.verdict);
}

}  // namespace

std::string comparison_style(std::string_view comparison, Figure speedup) {
  if (comparison == "faster") return speedup > 2.0 ? "faster much" : "faster";
  return comparison == "slower" ? "slower" : comparison == "tie" ? "tie" : "";
}

LoopTimes::LoopTimes(Field loop)
    : comparison(loop["outcome"].text()),
      speedup(loop["speedup"].number()),
      candidate_us(loop["candidate_us"].number()),
      reference_us(loop["reference_us"].number()) {}

Cell LoopTimes::cell(const std::string& why_absent) const {
  return {.text = show_ratio(speedup),
          .key = speedup,
          .style = comparison_style(comparison, speedup),
          .hint = speedup ? list_of({show_micros(candidate_us), show_micros(reference_us)}, " against ")
                          : why_absent,
          .mark = comparison == "tie" ? "tie" : ""};
}

Standing::Standing(std::string outcome, Field evaluation)
    : verdict(std::move(outcome)), resized(show_sizes(evaluation["sizes"])) {
  if (correct()) {
    const Field timing = evaluation["timing"];
    comparison = timing["outcome"].text();
    speedup = timing["speedup"].number();
    candidate_us = timing["candidate_us"]["median"].number();
    reference_us = timing["reference_us"]["median"].number();
    loop = LoopTimes(timing["loop"]);
    if (timing) definition = or_else(timing["definition"].text(), "span");
    baseline =
        timing["eager_us"].number() && timing["compile_us"].number() ? "both" : timing["baseline"].text();
    sol = evaluation["sol"].number();
  }
  bool weak_problem = false;
  bool weak_baseline = false;
  for (const Field finding : evaluation["findings"].items()) {
    const std::string code = finding["code"].text();
    if (rejection.empty() && finding["severity"].text() == "error") rejection = code;
    weak_problem |= code == "weak_problem";
    weak_baseline |= code == "weak_baseline";
  }
  weakness = list_of({weak_problem ? "weak problem" : "", weak_baseline ? "weak baseline" : ""}, ", ");
}

bool Standing::speaks_for_the_model() const {
  return verdict != "problem_error" && verdict != "infrastructure_error";
}

std::string Standing::verdict_style() const {
  return correct() ? "good" : speaks_for_the_model() ? "bad" : "warn";
}

std::string Standing::speedup_style() const { return comparison_style(comparison, speedup); }

std::string Standing::why_untimed() const {
  if (correct()) return "not recorded";
  return verdict == "no_kernel" ? "no kernel to time" : "only a correct kernel is timed";
}

std::string Standing::why_no_loop() const {
  return timed_as_span() ? "not measured by that release" : why_untimed();
}

std::string Standing::speedup_mark() const {
  return list_of({comparison == "tie" ? "tie" : "", timed_as_span() ? "span" : ""});
}

void Definitions::add(const Standing& standing) {
  if (!standing.definition.empty()) ++(standing.timed_as_span() ? span : device_time);
  if (!standing.baseline.empty()) baselines.insert(standing.baseline);
}

std::string Definitions::mark() const {
  const std::string of_time = span == 0 ? ""
                              : device_time == 0
                                  ? "span"
                                  : fmt::format("mixed: {} span, {} device time", span, device_time);
  return list_of({of_time, baselines.size() > 1 ? "mixed baselines" : ""});
}

std::string Definitions::notice(std::string_view noun) const {
  std::string text;
  if (span > 0) {
    text = device_time == 0
               ? "Timed as a span."
               : fmt::format(
                     "Two definitions of time are mixed here: {} timed as a span, and {} by device time.",
                     show_count(span, noun), show_count(device_time, noun));
    text +=
        " A span, which earlier releases measured, includes the gaps in which the GPU waits for the host. "
        "Its "
        "speedup can be several times that by device time, and it has no loop figure.";
  }
  if (baselines.size() < 2) return text;
  return list_of({text, "Speedups against different baselines are mixed here: " +
                            base::join({baselines.begin(), baselines.end()}, ", ") + "."},
                 " ");
}

Definitions definitions_of(const Entries& entries) {
  Definitions definitions;
  for (const Entry* entry : entries) definitions.add(entry->standing);
  return definitions;
}

Entry::Entry(const store::Run& run, const store::Totals& sums, const std::vector<store::Kernel>& kernels)
    : id(run.id),
      name(run.name),
      variant(run.variant),
      model(run.model),
      problem(run.problem),
      level(run.level),
      device(Field(run.evaluation)["environment"]["device_name"].text()),
      precision(run.precision),
      started(run.started),
      seconds(run.seconds > 0 ? Figure(run.seconds) : std::nullopt),
      totals(sums),
      standing(run.outcome, Field(run.evaluation)),
      finished(run.finished),
      scripted(run.scripted),
      built(got_past_the_build(run.outcome)),
      unscored(why_unscored(run, standing)) {
  problem_page = page_path("problems", problem,
                           base::LabelledHash()
                               .add("level", level_label())
                               .add("variant", variant.value_or(""))
                               .add("name", problem)
                               .add("source", run.problem_source));
  if (standing.correct()) return;
  for (auto kernel = kernels.rbegin(); kernel != kernels.rend(); ++kernel) {
    const Field evaluation(kernel->evaluation);
    const Standing earlier(evaluation["verdict"].text(), evaluation);
    built |= got_past_the_build(earlier.verdict);
    if (standing.rejection.empty() && earlier.speaks_for_the_model()) standing.rejection = earlier.rejection;
  }
  if (standing.rejection.empty()) standing.rejection = standing.verdict;
}

Figure Entry::tokens() const {
  if (!totals.tokens.input && !totals.tokens.output) return std::nullopt;
  return Figure(totals.tokens.input).value_or(0) + Figure(totals.tokens.output).value_or(0);
}

std::string show_sizes(Field sizes) {
  std::string text;
  for (const Field size : sizes.items()) {
    text = list_of(
        {text, fmt::format("{} {} → {}", size["name"].text(), size["from"].text(), size["to"].text())}, ", ");
  }
  return text;
}

std::size_t count_resized(const Entries& entries) {
  return std::count_if(entries.begin(), entries.end(),
                       [](const Entry* entry) { return !entry->standing.resized.empty(); });
}

std::string run_path(std::int64_t id) { return fmt::format("runs/{}.html", id); }

Link Entry::run_link() const { return {fmt::format("run {}", id), run_path(id)}; }

Link Entry::sweep_link() const {
  return {or_else(name, "unnamed"), page_path("sweeps", name, base::LabelledHash().add("name", name))};
}

Link Entry::variant_link() const {
  const std::string label = or_else(variant.value_or(""), "no variant");
  return {label, page_path("variants", label, variant_identity(*this))};
}

Link Entry::model_link() const {
  return {or_else(model, "unnamed model"),
          page_path("models", model, variant_identity(*this).add("model", model))};
}

Link Entry::problem_link() const { return {or_else(problem, "unnamed problem"), problem_page}; }

std::string Entry::level_label() const { return level ? fmt::format("level {}", *level) : "no level"; }

void mark_weak_problems(const std::vector<Entry*>& entries) {
  std::map<std::pair<std::string_view, std::string_view>, std::string> found;
  for (const Entry* entry : entries) {
    const std::string& own = entry->standing.weakness;
    if (own.empty()) continue;
    std::string& known = found[{entry->name, entry->problem_page}];
    known = known.empty() || known == own ? own : "weak problem, weak baseline";
  }
  for (Entry* entry : entries) {
    const auto mark = found.find({entry->name, entry->problem_page});
    entry->weakness = mark != found.end() ? mark->second : "";
  }
}

std::vector<Entries> by_variant(const Entries& entries) {
  return group_by(entries, [](const Entry& entry) { return entry.variant.value_or(""); });
}

std::vector<Entries> by_problem(const Entries& entries) {
  std::map<std::string_view, Entries> found;
  for (const Entry* entry : entries) found[entry->problem_page].push_back(entry);
  std::vector<Entries> groups;
  groups.reserve(found.size());
  for (auto& [page, group] : found) groups.push_back(std::move(group));
  std::stable_sort(groups.begin(), groups.end(), [](const Entries& left, const Entries& right) {
    const Entry& a = *left.front();
    const Entry& b = *right.front();
    if (a.level != b.level || a.variant != b.variant) {
      return std::tie(a.level, a.variant) < std::tie(b.level, b.variant);
    }
    return natural_less(a.problem, b.problem);
  });
  return groups;
}

bool better_run(const Entry* a, const Entry* b) {
  const auto rank = [](const Entry* entry) {
    return std::tuple(entry->standing.correct(), entry->standing.speedup.value_or(0), entry->unscored.empty(),
                      entry->built, -entry->id);
  };
  return rank(a) > rank(b);
}

}  // namespace winnow::report
