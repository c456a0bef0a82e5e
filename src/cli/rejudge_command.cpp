#include <algorithm>

#include "base/errors.hpp"
#include "base/parallel.hpp"
#include "cli/judge_arguments.hpp"
#include "compat/rejudge.hpp"

namespace winnow::cli {
namespace {

class RejudgeCommand final : public Command {
 public:
  Help help() const override {
    return {"rejudge", "Judge a KernelBench or PopcornBench run again, and list the verdicts that change",
            "winnow rejudge runs/my_run --suite ~/KernelBench"};
  }

  void declare(Arguments& arguments) override {
    arguments.required("RUN_DIR", run_, "A folder with files such as level_1_problem_7_sample_0_kernel.py");
    arguments.required("--suite", suite_, "The checkout that has the run's problems");
    arguments.option("--variant", variant_, "PopcornBench's variant (default: as the run's folders say)");
    arguments.option("--out", out_, "The folder for the results (default: RUN_DIR/winnow)");
    arguments.option("--jobs", jobs_, "How many kernels are built and checked side by side");
    arguments.flag("--again", again_, "Ignores the verdicts that an earlier rejudging saved");
    declare_judge_arguments(arguments, options_);
  }

  int run(const Context& context) override {
    if (jobs_ < 1) throw base::UsageError("--jobs must be at least 1");
    const base::Path out = out_.empty() ? base::Path(run_) / "winnow" : base::Path(out_);
    try {
      const compat::Rejudged result = compat::rejudge(
          context.installation, {run_, suite_, out, variant_, options_, jobs_, again_}, Context::progress);
      context.print(result.document, result.text);
      return result.status;
    } catch (const base::Cancelled&) {
      Context::progress("The verdicts so far are saved. Run it again, without --again, to go on from there.");
      throw;
    }
  }

 private:
  std::string run_;
  std::string suite_;
  std::string variant_;
  std::string out_;
  int jobs_ = std::min(base::usable_cores(), 8);
  bool again_ = false;
  judge::Options options_;
};

}  // namespace

std::unique_ptr<Command> rejudge_command() { return std::make_unique<RejudgeCommand>(); }

}  // namespace winnow::cli
