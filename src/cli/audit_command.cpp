#include "cli/jobs.hpp"
#include "cli/judge_arguments.hpp"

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
    Job job{"audit", {}, options_};
    for (const std::string& path : paths_) job.sources.push_back(base::read_source(path));
    return run_and_print(context, std::move(job));
  }

 private:
  std::vector<std::string> paths_;
  judge::Options options_;
};

}  // namespace

std::unique_ptr<Command> audit_command() { return std::make_unique<AuditCommand>(); }

}  // namespace winnow::cli
