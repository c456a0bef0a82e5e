#include "base/json_fields.hpp"
#include "cli/judge_arguments.hpp"
#include "cli/problem_argument.hpp"
#include "cli/tool_client.hpp"
#include "problem/source_file.hpp"

namespace winnow::cli {
namespace {

class ProfileCommand final : public Command {
 public:
  Help help() const override {
    return {"profile", "Say what limits a candidate, and what to try",
            "winnow profile problem.py candidate.py --since earlier.py"};
  }

  void declare(Arguments& arguments) override {
    files_.declare(arguments);
    arguments.option("--since", earlier_, "An earlier candidate, to show what has changed");
    arguments.flag("--raw", raw_, "Adds Nsight Compute's own output to the JSON");
    arguments.flag("--disassemble", disassemble_,
                   "Lists the machine code instead; the candidate need not be correct");
    arguments.option("--kernel", kernel_, "With --disassemble: only kernels with this in their name");
    declare_judge_arguments(arguments, options_);
  }

  int run(const Context& context) override {
    constexpr int kListingBytes = 1 << 20;
    const auto [problem, candidate] = files_.read(context);
    service::ToolRequest request{service::kReportProfile, problem, candidate, options_, {{"raw", raw_}}};
    if (disassemble_) {
      request.tool = service::kDisassembleKernel;
      request.arguments = {{"function", kernel_}, {"max_bytes", kListingBytes}};
    } else if (earlier_) {
      request.arguments["since"] = base::json_of(problem::read_source(*earlier_, problem.entry));
    }
    return call_and_print(context, request);
  }

 private:
  ProblemAndCandidate files_;
  std::optional<std::string> earlier_;
  bool raw_ = false;
  bool disassemble_ = false;
  std::string kernel_;
  judge::Options options_;
};

}  // namespace

std::unique_ptr<Command> profile_command() { return std::make_unique<ProfileCommand>(); }

}  // namespace winnow::cli
