#include "base/json_fields.hpp"
#include "cli/judge_arguments.hpp"
#include "cli/problem_argument.hpp"
#include "cli/tool_client.hpp"
#include "problem/source_file.hpp"

namespace winnow::cli {

int profile_command(const Context& context, Arguments& arguments) {
  ProblemAndCandidate files;
  std::optional<std::string> earlier;
  bool raw = false;
  bool disassemble = false;
  std::string kernel;
  judge::Options options;
  files.declare(arguments);
  arguments.option("--since", earlier, "An earlier candidate, to show what has changed");
  arguments.flag("--raw", raw, "Adds Nsight Compute's own output to the JSON");
  arguments.flag("--disassemble", disassemble,
                 "Lists the machine code instead; the candidate need not be correct");
  arguments.option("--kernel", kernel, "With --disassemble: only kernels with this in their name");
  declare_judge_arguments(arguments, options);
  if (!arguments.parse()) return kDone;

  constexpr int kListingBytes = 1 << 20;
  const auto [problem, candidate] = files.read(context);
  service::ToolRequest request{service::kReportProfile, problem, candidate, options, {{"raw", raw}}};
  if (disassemble) {
    request.tool = service::kDisassembleKernel;
    request.arguments = {{"function", kernel}, {"max_bytes", kListingBytes}};
  } else if (earlier) {
    request.arguments["since"] = base::json_of(problem::read_source(*earlier, problem.entry));
  }
  return call_and_print(context, request);
}

}  // namespace winnow::cli
