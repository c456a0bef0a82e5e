#include "cli/judge_arguments.hpp"
#include "cli/problem_argument.hpp"
#include "cli/tool_client.hpp"

namespace winnow::cli {
namespace {

class EvalCommand final : public Command {
 public:
  Help help() const override {
    return {"eval", "Build, check and time one candidate",
            "winnow eval problem.py candidate.py --device cuda --json"};
  }

  void declare(Arguments& arguments) override {
    files_.declare(arguments);
    declare_judge_arguments(arguments, options_);
  }

  int run(const Context& context) override {
    const auto [problem, candidate] = files_.read(context);
    return call_and_print(context, {service::kRunCorrectness, problem, candidate, options_});
  }

 private:
  ProblemAndCandidate files_;
  judge::Options options_;
};

}  // namespace

std::unique_ptr<Command> eval_command() { return std::make_unique<EvalCommand>(); }

}  // namespace winnow::cli
