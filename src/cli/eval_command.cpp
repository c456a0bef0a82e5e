#include "cli/jobs.hpp"
#include "cli/judge_arguments.hpp"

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
    return run_and_print(context,
                         {"eval", {base::read_source(problem_), base::read_source(candidate_)}, options_});
  }

 private:
  std::string problem_;
  std::string candidate_;
  judge::Options options_;
};

}  // namespace

std::unique_ptr<Command> eval_command() { return std::make_unique<EvalCommand>(); }

}  // namespace winnow::cli
