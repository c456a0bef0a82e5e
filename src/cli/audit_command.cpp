#include <algorithm>

#include "base/json.hpp"
#include "cli/judge_arguments.hpp"
#include "judge/judge.hpp"

namespace winnow::cli {
namespace {

class AuditCommand final : public Command {
 public:
  Help help() const override {
    return {"audit", "Find weak or broken problems", "winnow audit problems/*.py"};
  }

  void declare(Arguments& arguments) override {
    arguments.required("PROBLEM", paths_, "Files with Model, get_inputs and get_init_inputs");
    declare_problem_arguments(arguments, options_);
  }

  int run(const Context& context) override {
    judge::validate(options_);
    std::vector<base::Source> problems;
    for (const std::string& path : paths_) problems.push_back(base::read_source(path));
    judge::Judge judge(context.installation, {.spare_worker = false});
    Json reports = Json::array();
    std::string text;
    int status = kDone;
    for (const base::Source& problem : problems) {
      Context::stage("auditing " + problem.name);
      const judge::ProblemReport report = judge.audit(problem, options_);
      reports.push_back({{"problem", problem.name}});
      reports.back().update(to_json(report));
      text += (text.empty() ? "" : "\n") + problem.name + "\n" + render(report) +
              (report.findings.empty() ? "nothing found\n" : "");
      if (report.failure) status = std::max(status, exit_status(*report.failure));
    }
    context.print({{"problems", reports}}, text);
    return status;
  }

 private:
  std::vector<std::string> paths_;
  judge::Options options_;
};

}  // namespace

std::unique_ptr<Command> audit_command() { return std::make_unique<AuditCommand>(); }

}  // namespace winnow::cli
