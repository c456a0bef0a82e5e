#include "compat/solution_files.hpp"

#include <set>

#include "base/text.hpp"
#include "base/words.hpp"
#include "problem/documents.hpp"
#include "problem/source_file.hpp"

namespace winnow::compat {
namespace {

namespace fs = std::filesystem;

std::string text_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

// The suite's problems by the names that solutions use.
class TaskIndex {
 public:
  explicit TaskIndex(const problem::Suite& suite) : root_(suite.root()), all_(suite.all_problems()) {}

  // Several problems may have one name. Then the one in whose folder the file lies is meant.
  problem::Problem problem_for(const base::Path& file, const std::string& name) {
    const base::Path beside = fs::absolute(file).parent_path();
    for (base::Path folder = beside; folder.has_relative_path(); folder = folder.parent_path()) {
      if (!problem::problem_file_in(folder)) continue;
      const problem::Problem& own = read(folder);
      // Submissions that lie in a task's folder often name an earlier leaderboard.
      if (own.entry.suite == problem::SuiteKind::GpuMode || own.entry.task == name) return own;
    }
    if (name.empty())
      throw base::UsageError("it lies in no task's folder, and has no line `#!POPCORN leaderboard NAME`");
    // Usually the file has the name, and then the others need not be read.
    for (const problem::SuiteProblem& listed : all_) {
      if (listed.path.stem() == name && read(listed.path).entry.task == name) return read(listed.path);
    }
    for (const problem::SuiteProblem& listed : all_) {
      if (name_of(listed.path) == name) return read(listed.path);
    }
    throw base::UsageError("{} has no problem {}", root_.string(), base::shorten(name, 200));
  }

 private:
  const problem::Problem& read(const base::Path& path) {
    if (!problems_.contains(path)) problems_.emplace(path, problem::read_problem(path));
    return problems_.at(path);
  }

  // Empty for one that cannot be read, which is no fault of the others.
  const std::string& name_of(const base::Path& path) {
    const auto [entry, is_new] = names_.try_emplace(path);
    try {
      const base::Path file = problem::problem_file_in(path).value_or(path);
      if (is_new && file.extension() == ".json") {
        entry->second = text_at(problem::parse_json_document(file, problem::read_document(file)), "name");
      } else if (is_new) {
        entry->second = read(path).entry.task;
      }
    } catch (const base::UsageError&) {
      entry->second.clear();
    }
    return entry->second;
  }

  base::Path root_;
  std::vector<problem::SuiteProblem> all_;
  std::map<base::Path, problem::Problem> problems_;
  std::map<base::Path, std::string> names_;
};

struct Claim {
  std::string name;
  std::string problem;  // Empty if only its place tells.
};

// Nothing for a file that is no solution.
std::optional<Claim> claim_of(const base::Path& file) {
  if (file.extension() != ".json" && file.extension() != ".py") return std::nullopt;
  const std::string text = problem::read_document(file);
  if (file.extension() == ".json") {
    // One that is cut short may have been a solution.
    if (!base::contains(text, "\"sources\"") && base::parse_json(text)) return std::nullopt;
    const Json json = problem::parse_json_document(file, text);
    return Claim{text_at(json, "name"), text_at(json, "definition")};
  }
  constexpr std::string_view kHeader = "#!POPCORN leaderboard ";
  const problem::EntryPoints entry{.candidate = "custom_kernel", .suite = problem::SuiteKind::GpuMode};
  if (!problem::defines_candidate(text, entry)) return std::nullopt;
  Claim claim{file.stem()};
  for (const std::string_view line : base::split(text, '\n')) {
    if (line.starts_with(kHeader)) claim.problem = base::trim(line.substr(kHeader.size()));
  }
  return claim;
}

// By the solution's name.
std::map<std::string, bool> passed_in_traces(const std::vector<base::Path>& files) {
  std::map<std::string, bool> passed;
  for (const base::Path& file : files) {
    if (file.extension() != ".jsonl") continue;
    for (const problem::JsonLine& line : problem::read_json_lines(file)) {
      const std::string solution = text_at(line.value, "solution");
      if (solution.empty() || !line.value.contains("evaluation")) continue;
      bool& so_far = passed.try_emplace(solution, true).first->second;
      so_far = so_far && text_at(line.value["evaluation"], "status") == "PASSED";
    }
  }
  return passed;
}

class SolutionFinder {
 public:
  SolutionFinder(const problem::Suite& suite, std::map<std::string, bool> traced)
      : index_(suite), traced_(std::move(traced)) {}

  void add(const base::Path& file, bool only_if_wanted) {
    FoundSolution one{.file = file, .name = file.stem()};
    try {
      const auto claim = claim_of(file);
      if (!claim || (only_if_wanted && (!traced_.contains(claim->name) || seen_.contains(claim->name))))
        return;
      one.name = claim->name;
      seen_.insert(one.name);
      if (traced_.contains(one.name)) one.traces_passed = traced_.at(one.name);
      one.problem = index_.problem_for(file, claim->problem);
      one.kernel = problem::read_source(file, one.problem.entry);
    } catch (const base::UsageError& error) {
      if (only_if_wanted && !seen_.contains(one.name)) return;
      one.obstacle = error.what();
    }
    found_.push_back(std::move(one));
  }

  std::vector<std::string> traced_but_missing() const {
    std::vector<std::string> names;
    for (const auto& [name, passed] : traced_) {
      if (!seen_.contains(name)) names.push_back(name);
    }
    return names;
  }

  std::vector<FoundSolution> take() { return std::move(found_); }

 private:
  TaskIndex index_;
  std::map<std::string, bool> traced_;
  std::set<std::string> seen_;
  std::vector<FoundSolution> found_;
};

}  // namespace

std::vector<FoundSolution> find_solutions(const base::Path& folder, const base::Path& results,
                                          const problem::Suite& suite) {
  std::error_code missing;
  if (!fs::is_directory(folder, missing)) throw base::UsageError("{} is not a folder", folder.string());
  std::vector<base::Path> files = problem::files_under(folder);
  const std::string ours = (fs::weakly_canonical(results) / "").string();
  std::erase_if(
      files, [&](const base::Path& file) { return fs::weakly_canonical(file).string().starts_with(ours); });
  SolutionFinder finder(suite, passed_in_traces(files));
  for (const base::Path& file : files) finder.add(file, false);
  if (!finder.traced_but_missing().empty()) {
    for (const base::Path& file : problem::files_under(suite.root(), ".json")) finder.add(file, true);
  }
  const std::vector<std::string> lost = finder.traced_but_missing();
  std::vector<FoundSolution> found = finder.take();
  for (const std::string& name : lost)
    found.push_back(
        {.file = folder,
         .name = name,
         .obstacle = "traces name the solution " + name + ", which is neither here nor in the suite"});
  if (found.empty())
    throw base::UsageError("{} holds no solution's JSON, no traces and no file with custom_kernel",
                           folder.string());
  std::ranges::stable_sort(found, {}, [](const FoundSolution& one) { return one.problem.source.name; });
  return found;
}

}  // namespace winnow::compat
