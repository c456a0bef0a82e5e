#include "base/json_fields.hpp"
#include "cli/kernel_arguments.hpp"

namespace winnow::cli {

int profile_command(const Context& context, Arguments& arguments) {
  ToolClient client(context);
  KernelArguments candidate(client);
  std::optional<std::string> earlier;
  bool raw = false;
  bool disassemble = false;
  std::string kernel;
  candidate.declare_files(arguments);
  arguments.option("--since", earlier, "An earlier candidate, to show what has changed");
  arguments.flag("--raw", raw, "Adds Nsight Compute's own output to the JSON");
  arguments.flag("--disassemble", disassemble,
                 "Lists the machine code instead; the candidate need not be correct");
  arguments.option("--kernel", kernel, "With --disassemble: only kernels with this in their name");
  candidate.declare_options(arguments);
  candidate.declare_keeping(arguments);
  client.declare_remote(arguments);
  if (!arguments.parse()) return kDone;

  constexpr int kListingBytes = 1 << 20;
  service::ToolRequest request = candidate.request(context, service::kReportProfile);
  request.arguments = {{"raw", raw}};
  if (disassemble) {
    request.tool = service::kDisassembleKernel;
    request.arguments = {{"function", kernel}, {"max_bytes", kListingBytes}};
  } else if (earlier) {
    request.arguments["since"] = base::json_of(candidate.source_named(request, *earlier));
  }
  return print_answer(context, candidate.call(request));
}

}  // namespace winnow::cli
