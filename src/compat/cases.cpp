#include "compat/cases.hpp"

#include "base/errors.hpp"
#include "problem/source_file.hpp"

namespace winnow::compat {
namespace {

bool suite_has_variant(const problem::Suite& suite, const std::string& variant) {
  std::error_code missing;
  const std::filesystem::directory_iterator levels(suite.root(), missing);
  return !variant.empty() && std::any_of(begin(levels), end(levels), [&](const auto& level) {
    return std::filesystem::is_directory(level.path() / variant, missing);
  });
}

// The user may have named the run, one of its variants or one of its models.
std::string variant_of(const base::Path& folder, const problem::Suite& suite) {
  const base::Path above = std::filesystem::canonical(folder).parent_path();
  std::error_code missing;
  const bool in_a_sweep = std::filesystem::exists(above.parent_path() / "sweep_config.json", missing);
  std::string name = above.filename().string();
  return in_a_sweep || suite_has_variant(suite, name) ? name : problem::kDefaultVariant;
}

base::Path problem_file(const Sample& sample, const problem::Suite& suite, const std::string& variant) {
  // The suite would fall back to the level's own files, which are other problems with the same ids.
  if (variant != problem::kDefaultVariant && !suite_has_variant(suite, variant)) {
    throw base::UsageError("{} has no variant '{}'; is --suite the checkout that this run used?",
                           suite.root().string(), variant);
  }
  base::Path path = suite.find(sample.level, sample.problem_id, variant).path;
  const std::string& name = sample.problem_name;
  if (!name.empty() && name != path.filename() && name != path.stem()) {
    throw base::UsageError("it was written for {}, not for {}; check --suite and --variant", name,
                           path.string());
  }
  return path;
}

void read_kernel(Case& one, const base::Path& run) {
  const Sample& sample = one.sample;
  if (!sample.has_file) {
    if (sample.earlier && sample.earlier->compiled) throw base::UsageError("the file is missing");
    one.state = Case::State::NoKernel;
    return;
  }
  const base::Path path = run / sample.name();
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) throw base::UsageError("it is not a file");
  one.request.kernel = problem::make_source(
      sample.file, base::read_user_file(path, 2 * base::kMaxSourceBytes + 2), one.request.problem.entry);
}

}  // namespace

std::vector<Case> open_cases(const base::Path& run, std::vector<Sample> samples, const problem::Suite& suite,
                             const std::string& variant, const judge::Options& options) {
  std::vector<Case> cases;
  std::map<base::Path, problem::Problem> problems;
  for (Sample& sample : samples) {
    Case& one = cases.emplace_back(
        Case{.sample = std::move(sample), .request = {.tool = service::kRunCorrectness, .options = options}});
    one.variant = variant.empty() ? variant_of(run / one.sample.folder, suite) : variant;
    if (options.precision == judge::Precision::AsMade) one.request.options.precision = one.sample.precision;
    try {
      const base::Path path = problem_file(one.sample, suite, one.variant);
      if (!problems.contains(path)) problems.emplace(path, problem::read_problem(path));
      one.request.problem = problems.at(path);
      read_kernel(one, run);
    } catch (const base::UsageError& error) {
      one.state = Case::State::BadInput;
      one.obstacle = error.what();
    }
  }
  if (problems.empty()) throw base::UsageError(cases.front().sample.name() + ": " + cases.front().obstacle);
  return cases;
}

}  // namespace winnow::compat
