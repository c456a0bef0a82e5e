#include <fcntl.h>

#include "base/errors.hpp"
#include "base/unique_fd.hpp"
#include "cli/judge_arguments.hpp"
#include "mcp/server.hpp"
#include "service/toolbox.hpp"

namespace winnow::cli {

int mcp_command(const Context& context, Arguments& arguments) {
  judge::Options options;
  declare_judge_arguments(arguments, options);
  if (!arguments.parse()) return kDone;

  judge::validate(options);
  // From here on, whatever a library or a child prints goes to standard error, and not into the protocol.
  const base::UniqueFd output(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!output || ::dup2(STDERR_FILENO, STDOUT_FILENO) < 0) base::throw_errno("cannot take standard output");

  service::Toolbox toolbox(context.installation);
  mcp::ToolService tools(toolbox, options, context.installation);
  mcp::Channel channel(STDIN_FILENO, output.get());
  mcp::serve(channel, tools);
  return kDone;
}

}  // namespace winnow::cli
