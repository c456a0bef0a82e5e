#include "base/json.hpp"
#include "cli/judge_arguments.hpp"
#include "judge/judge.hpp"

namespace winnow::cli {
namespace {

class EvalCommand final : public Command {
 public:
  Help help() const override {
    return {"eval", "Build, check and time one candidate",
            "winnow eval problem.py candidate.py --device cuda --json"};
  }

  void declare(Arguments& arguments) override {
    arguments.required("PROBLEM", problem_, "A file with Model, get_inputs and get_init_inputs");
    arguments.required("CANDIDATE", candidate_, "A file with ModelNew");
    declare_judge_arguments(arguments, options_);
  }

  int run(const Context& context) override {
    judge::validate(options_);
    const base::Source problem = base::read_source(problem_);
    const base::Source candidate = base::read_source(candidate_);
    judge::Judge judge(context.installation, {.spare_worker = false});
    const judge::Evaluation evaluation = judge.evaluate(problem, candidate, options_, Context::stage);
    context.print(to_json(evaluation), render(evaluation));
    return exit_status(evaluation.verdict);
  }

 private:
  std::string problem_;
  std::string candidate_;
  judge::Options options_;
};

}  // namespace

std::unique_ptr<Command> eval_command() { return std::make_unique<EvalCommand>(); }

}  // namespace winnow::cli
