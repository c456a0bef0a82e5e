#include <fmt/core.h>

#include <algorithm>

#include "base/errors.hpp"
#include "cli/jobs.hpp"
#include "cli/judge_arguments.hpp"
#include "cli/problem_argument.hpp"
#include "judge/result/failure.hpp"
#include "problem/source_file.hpp"

namespace winnow::cli {
namespace {

class AuditCommand final : public Command {
 public:
  Help help() const override {
    return {"audit", "Find weak or broken problems", "winnow audit --suite KernelBench --level 1 --fit"};
  }

  void declare(Arguments& arguments) override {
    arguments.option("PROBLEM", words_,
                     "Files with Model, get_inputs and get_init_inputs, or names from `winnow problems`");
    suite_.declare(arguments);
    declare_problem_arguments(arguments, options_);
  }

  int run(const Context& context) override {
    judge::validate(options_);
    const std::vector<base::Source> problems = read_problems(context);
    JobRunner runner(context.installation);
    Json entries = Json::array();
    int status = kDone;
    for (const base::Source& problem : problems) {
      const JobResult result = audit(runner, problem, problems.size() > 1);
      if (!context.json) context.print({}, (entries.empty() ? "" : "\n") + result.text);
      entries.push_back(result.document.at("problems").at(0));
      status = std::max(status, result.status);
    }
    context.print({{"problems", entries}}, entries.size() > 1 ? "\n" + tally(entries) : "");
    return status;
  }

 private:
  std::vector<base::Source> read_problems(const Context& context) const {
    std::vector<base::Source> problems;
    for (const std::string& word : words_)
      problems.push_back(problem::read_source(problem::find_problem(context.installation, word)));
    if (suite_.given()) {
      for (const problem::SuiteProblem& problem : suite_.all())
        problems.push_back(problem::read_source(problem.path));
    }
    if (problems.empty())
      throw base::UsageError("PROBLEM is required: files, names from `winnow problems`, or --suite");
    return problems;
  }

  // One of many problems may lack a constant that --set names. That should not cost the others' results.
  JobResult audit(JobRunner& runner, const base::Source& problem, bool one_of_many) const {
    try {
      return runner.run({"audit", {problem}, options_});
    } catch (const base::UsageError& error) {
      if (!one_of_many || options_.set.empty()) throw;
      const judge::Failure failed =
          judge::failure(judge::Verdict::ProblemError, judge::Code::BadSetting, error.what());
      return audit_result(problem.name, {failed.verdict, {failed.finding}});
    }
  }

  static std::string tally(const Json& entries) {
    std::size_t clean = 0;
    std::size_t failed = 0;
    for (const Json& entry : entries) {
      const Json& findings = entry.at("findings");
      clean += findings.empty() ? 1 : 0;
      failed += !findings.empty() && findings.front().at("severity") == "error" ? 1 : 0;
    }
    return fmt::format("{} problems: {} clean, {} with findings, {} failed", entries.size(), clean,
                       entries.size() - clean - failed, failed);
  }

  std::vector<std::string> words_;
  SuiteArguments suite_;
  judge::Options options_;
};

}  // namespace

std::unique_ptr<Command> audit_command() { return std::make_unique<AuditCommand>(); }

}  // namespace winnow::cli
