#include <fmt/core.h>

#include <algorithm>

#include "base/errors.hpp"
#include "cli/judge_arguments.hpp"
#include "cli/problem_argument.hpp"
#include "cli/tool_client.hpp"
#include "judge/result/failure.hpp"
#include "service/catalogue.hpp"

namespace winnow::cli {
namespace {

// Of a whole suite, a problem that cannot be read is one of the results.
struct Listed {
  problem::Problem problem;
  std::string obstacle = {};
};

std::vector<Listed> read_problems(const Context& context, const std::vector<std::string>& words,
                                  const SuiteArguments& suite) {
  std::vector<Listed> problems;
  problems.reserve(words.size());
  for (const std::string& word : words)
    problems.push_back({problem::load_problem(context.installation, word)});
  const auto in_suite = suite.given() ? suite.all() : std::vector<problem::SuiteProblem>{};
  for (const problem::SuiteProblem& found : in_suite) {
    try {
      problems.push_back({problem::read_problem(found.path)});
    } catch (const base::UsageError& error) {
      if (in_suite.size() == 1) throw;
      problems.push_back({{{found.path}}, error.what()});
    }
  }
  if (problems.empty())
    throw base::UsageError("PROBLEM is required: files, names from `winnow problems`, or --suite");
  return problems;
}

service::ToolResult not_audited(const problem::Problem& problem, judge::Code code, const std::string& why) {
  const judge::Failure failed = judge::failure(judge::Verdict::ProblemError, code, why);
  return service::audit_result(problem.source.name, {failed.verdict, {failed.finding}});
}

// One of many problems may lack what --set or --workloads names. That should not cost the others' results.
service::ToolResult audit(ToolClient& client, const Listed& listed, const judge::Options& options,
                          bool one_of_many) {
  if (!listed.obstacle.empty())
    return not_audited(listed.problem, judge::Code::BrokenProblem, listed.obstacle);
  try {
    return client.demand({service::kAuditProblem, listed.problem, {}, options});
  } catch (const base::UsageError& error) {
    if (!one_of_many || (options.set.empty() && options.workloads.empty())) throw;
    return not_audited(listed.problem, judge::Code::BadSetting, error.what());
  }
}

}  // namespace

int audit_command(const Context& context, Arguments& arguments) {
  ToolClient client(context);
  std::vector<std::string> words;
  SuiteArguments suite;
  judge::Options options;
  arguments.option("PROBLEM", words,
                   "Files with Model, get_inputs and get_init_inputs, or names from `winnow problems`");
  suite.declare(arguments);
  declare_problem_arguments(arguments, options);
  client.declare_remote(arguments);
  if (!arguments.parse()) return kDone;

  judge::validate(options);
  const std::vector<Listed> problems = read_problems(context, words, suite);
  client.connect(options);
  Json entries = Json::array();
  std::size_t clean = 0;
  std::size_t failed = 0;
  int status = kDone;
  for (const Listed& problem : problems) {
    const service::ToolResult result = audit(client, problem, options, problems.size() > 1);
    if (!context.json) context.print({}, (entries.empty() ? "" : "\n") + result.text);
    entries.push_back(result.result);
    clean += result.result.at("findings").empty() ? 1 : 0;
    failed += result.ok() ? 0 : 1;
    status = std::max(status, exit_status(result));
  }
  const std::string tally = fmt::format("\n{} problems: {} clean, {} with findings, {} failed",
                                        entries.size(), clean, entries.size() - clean - failed, failed);
  context.print({{"problems", entries}}, entries.size() > 1 ? tally : "");
  return status;
}

}  // namespace winnow::cli
