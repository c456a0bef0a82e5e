#include "compat/results_folder.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "base/errors.hpp"
#include "compat/exec_result.hpp"
#include "compat/saved_verdict.hpp"

namespace winnow::compat {
namespace {

constexpr const char* kEvalResults = "eval_results.json";
constexpr const char* kOurMark = "rejudged_by";

// Whether it holds nothing but what an earlier rejudging wrote.
bool is_ours(const base::Path& path) {
  const Json results = Json::parse(base::try_read_file(path).value_or(""), nullptr, false);
  const auto marked = [](const Json& result) { return result.contains(kOurMark); };
  return results.is_object() && std::ranges::all_of(results, [&](const Json& samples) {
           return samples.is_array() && std::ranges::all_of(samples, marked);
         });
}

Json result_entry(const Case& one) {
  Json entry{{"sample_id", one.sample.sample_id}};
  if (one.state == Case::State::Judged) {
    entry.update(exec_result(one.evaluation));
  } else {
    entry.update(
        {{"compiled", false},
         {"correctness", false},
         {"metadata", {{"compilation_error", "there is no kernel"}, {"compilation_error_name", "no_kernel"}}},
         {"runtime", -1.0},
         {"runtime_stats", Json::object()}});
  }
  entry[kOurMark] = fmt::format("winnow {}", base::version());
  return entry;
}

Json eval_results(const std::vector<const Case*>& cases) {
  Json results = Json::object();
  for (const Case* one : cases) {
    if (one->has_verdict()) results[std::to_string(one->sample.problem_id)].push_back(result_entry(*one));
  }
  return results;
}

// KernelBench's analysis drops a problem that has no baseline, which would raise fast_p. So each has an
// entry, though only those with a correct sample have a time.
Json baseline_times(const std::vector<const Case*>& cases, const problem::Suite& suite) {
  const auto first = std::ranges::find_if(cases, &Case::has_verdict);
  Json times = Json::object();
  if (first == cases.end()) return times;
  const int level = (*first)->sample.level;
  for (const problem::SuiteProblem& problem : suite.problems(level, (*first)->variant)) {
    const auto timed = std::ranges::find_if(
        cases, [&](const Case* one) { return one->sample.problem_id == problem.id && one->correct(); });
    times[problem.path.filename().string()] = timed == cases.end()
                                                  ? Json{{"mean", -1.0}}
                                                  : exec_result((*timed)->evaluation).at("ref_runtime_stats");
  }
  return {{fmt::format("level{}", level), times}};
}

}  // namespace

ResultsFolder::ResultsFolder(base::Path path, const base::Path& run, const std::vector<Case>& cases)
    : path_(std::move(path)) {
  const Sample& last = cases.back().sample;
  const bool single = cases.front().sample.folder == last.folder && cases.front().sample.level == last.level;
  std::error_code missing;
  for (const Case& one : cases) {
    const base::Path folder =
        single ? path_ : path_ / one.sample.folder / fmt::format("level_{}", one.sample.level);
    groups_[folder].push_back(&one);
    if (std::filesystem::equivalent(path_, run / one.sample.folder, missing)) {
      throw base::UsageError("--out must not be {}, where the run's own {} belongs", path_.string(),
                             kEvalResults);
    }
  }
  for (const auto& [folder, members] : groups_) {
    if (!std::filesystem::exists(folder / kEvalResults, missing) || is_ours(folder / kEvalResults)) continue;
    throw base::UsageError((folder / kEvalResults).string() +
                           " was not written by winnow rejudge; name another folder with --out");
  }
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  if (!error && access(path_.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error) {
    throw base::UsageError("cannot write to {}: {}; name another folder with --out", path_.string(),
                           error.message());
  }
}

base::Path ResultsFolder::verdict_path(const Case& one) const {
  return (path_ / "verdicts" / one.sample.name()).replace_extension(".json");
}

bool ResultsFolder::restore(Case& one) const {
  const auto saved = base::parse_json(base::try_read_file(verdict_path(one)).value_or(""));
  if (!saved || !saved->contains("key") || saved->at("key") != verdict_key(one.request)) return false;
  auto evaluation = saved_verdict(saved->value("evaluation", Json()));
  if (!evaluation) return false;
  one.evaluation = std::move(*evaluation);
  one.state = Case::State::Judged;
  return true;
}

void ResultsFolder::save(const Case& one) const {
  const Json saved{{"key", verdict_key(one.request)},
                   {"problem", one.request.problem.source.name},
                   {"evaluation", to_json(one.evaluation)}};
  base::write_file_atomically(verdict_path(one), base::dump_json(saved, 2) + '\n');
}

std::vector<std::string> ResultsFolder::write(const problem::Suite& suite) const {
  std::vector<std::string> written;
  for (const auto& [folder, cases] : groups_) {
    base::write_file_atomically(folder / "baseline_time.json",
                                base::dump_json(baseline_times(cases, suite), 2) + '\n');
    base::write_file_atomically(folder / kEvalResults, base::dump_json(eval_results(cases), 2) + '\n');
    written.push_back((folder / kEvalResults).string());
  }
  return written;
}

}  // namespace winnow::compat
