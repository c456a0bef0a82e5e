#include "cli/kernel_arguments.hpp"

namespace winnow::cli {

int eval_command(const Context& context, Arguments& arguments) {
  ToolClient client(context);
  KernelArguments kernel(client);
  kernel.declare_files(arguments);
  kernel.declare_options(arguments);
  bool untimed = false;
  bool is_final = false;
  arguments.flag("--no-timing", untimed, "Gives the verdict of the untimed checks alone, which is quicker");
  arguments.flag("--final", is_final, "Judges on draws that no other check has used, and warns of hazards");
  kernel.declare_keeping(arguments);
  client.declare_remote(arguments);
  if (!arguments.parse()) return kDone;

  if (is_final && untimed) throw base::UsageError("--final and --no-timing exclude each other");
  service::ToolRequest request =
      kernel.request(context, is_final ? service::kSubmitKernel : service::kRunCorrectness);
  request.arguments = {{"timing", !untimed}};
  return print_answer(context, kernel.call(request));
}

}  // namespace winnow::cli
