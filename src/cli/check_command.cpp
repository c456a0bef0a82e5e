#include "base/json.hpp"
#include "cli/command.hpp"
#include "cli/usual.hpp"
#include "lint/static_check.hpp"
#include "problem/source_file.hpp"

namespace winnow::cli {
namespace {

// Only a suite's solutions come as JSON or as a folder.
problem::Problem unnamed_problem_of(const base::Path& candidate) {
  std::error_code missing;
  if (candidate.extension() != ".json" && !std::filesystem::is_directory(candidate, missing)) return {};
  return {.source = {}, .entry = {.candidate = "run", .suite = problem::SuiteKind::FlashInfer}};
}

}  // namespace

int check_command(const Context& context, Arguments& arguments) {
  std::string candidate_file;
  std::optional<std::string> second_file;
  std::optional<std::string> problem_name;
  arguments.required("candidate", candidate_file,
                     "The Python file that defines ModelNew, or a suite's solution");
  arguments.option("second", second_file,
                   "As in `winnow eval`, the problem may come first, and the candidate here");
  arguments.option("--problem", problem_name,
                   "Its problem's file or name, for the rules that depend on sizes and on the reference");
  if (!arguments.parse()) return kDone;

  if (second_file && problem_name)
    throw base::UsageError("the problem is given twice: first, and with --problem");
  if (second_file) problem_name = std::exchange(candidate_file, *second_file);
  if (!problem_name && current_workspace()) problem_name = usual_problem();
  const auto problem = problem_name ? problem::load_problem(context.installation, *problem_name)
                                    : unnamed_problem_of(candidate_file);
  const base::Source candidate = problem::read_source(candidate_file, problem.entry);
  if (problem_name) lint::require_valid_python(context.installation, problem.source);
  const judge::Findings findings = lint::static_check(
      context.installation, candidate, problem_name ? &problem.source : nullptr, problem.entry);
  context.print({{"findings", judge::to_json(findings)}},
                findings.empty() ? "No findings. Nothing was compiled or run: `winnow eval` does that."
                                 : judge::render(findings));
  return judge::has_error(findings) ? kRejected : kDone;
}

}  // namespace winnow::cli
