#include "base/json.hpp"
#include "cli/command.hpp"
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
  std::optional<std::string> problem_name;
  arguments.required("candidate", candidate_file,
                     "The Python file that defines ModelNew, or a suite's solution");
  arguments.option("--problem", problem_name,
                   "Its problem's file or name, for the rules that depend on sizes and on the reference");
  if (!arguments.parse()) return kDone;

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
