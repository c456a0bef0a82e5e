#include "base/json.hpp"
#include "cli/command.hpp"
#include "lint/static_check.hpp"
#include "problem/source_file.hpp"

namespace winnow::cli {
namespace {

class CheckCommand final : public Command {
 public:
  Help help() const override {
    return {"check", "Look for faults in a candidate's source, without running it",
            "winnow check candidate.py --problem problem.py"};
  }

  void declare(Arguments& arguments) override {
    arguments.required("candidate", candidate_, "The Python file that defines ModelNew");
    arguments.option("--problem", problem_,
                     "Its problem's file or name, for the rules that depend on sizes and on the reference");
  }

  int run(const Context& context) override {
    const auto problem =
        problem_ ? problem::load_problem(context.installation, *problem_) : problem::Problem();
    const base::Source candidate = problem::read_source(candidate_, problem.entry);
    if (problem_) lint::require_valid_python(context.installation, problem.source);
    const judge::Findings findings = lint::static_check(context.installation, candidate,
                                                        problem_ ? &problem.source : nullptr, problem.entry);
    context.print({{"findings", judge::to_json(findings)}},
                  findings.empty() ? "No findings." : judge::render(findings));
    return judge::has_error(findings) ? kRejected : kDone;
  }

 private:
  std::string candidate_;
  std::optional<std::string> problem_;
};

}  // namespace

std::unique_ptr<Command> check_command() { return std::make_unique<CheckCommand>(); }

}  // namespace winnow::cli
