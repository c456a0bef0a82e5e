#include "cli/tool_client.hpp"

namespace winnow::cli {

int roofline_command(const Context& context, Arguments& arguments) {
  ToolClient client(context);
  judge::Options options;
  bool refresh = false;
  arguments.option("--device", options.device, "cpu, cuda or cuda:N (default: a GPU if there is one)");
  arguments.flag("--refresh", refresh, "Measures again, and replaces the cached figures");
  client.declare_remote(arguments);
  if (!arguments.parse()) return kDone;

  client.connect(options);
  const service::ToolRequest request{service::kGetGpuSpecs, {}, {}, options, {{"refresh", refresh}}};
  return print_answer(context, {client.demand(request)});
}

}  // namespace winnow::cli
