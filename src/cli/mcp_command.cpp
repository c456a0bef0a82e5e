#include <fcntl.h>

#include "base/errors.hpp"
#include "base/unique_fd.hpp"
#include "cli/judge_arguments.hpp"
#include "cli/problem_argument.hpp"
#include "cli/remote_option.hpp"
#include "cli/usual.hpp"
#include "mcp/server.hpp"
#include "service/toolbox.hpp"

namespace winnow::cli {

int mcp_command(const Context& context, Arguments& arguments) {
  judge::Options options = usual_options();
  std::string folder = usual_store();
  ProblemArgument problem;
  problem.declare(arguments);
  arguments.option("--store", folder, "The folder that keeps the kernels");
  declare_judge_arguments(arguments, options);
  RemoteOption remote;
  remote.declare(arguments);
  if (!arguments.parse()) return kDone;

  judge::validate(options);
  const std::string usual = problem.given() ? problem.path(context).string() : usual_problem();
  if (problem.given()) problem::read_problem(usual);  // An agent could do nothing about a bad one.
  // From here on, whatever a library or a child prints goes to standard error, and not into the protocol.
  const base::UniqueFd output(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!output || ::dup2(STDERR_FILENO, STDOUT_FILENO) < 0) base::throw_errno("cannot take standard output");

  std::unique_ptr<service::Tools> toolbox = remote.connect(options.device);
  if (!toolbox) toolbox = std::make_unique<service::Toolbox>(context.installation);
  store::Store store(folder, store::Store::Open::BestEffort);
  if (const std::string trouble = store.connection().trouble(); !trouble.empty())
    Context::progress("winnow: kernels are kept only until this server ends: " + trouble);
  mcp::ToolService tools(*toolbox, store,
                         {.options = options,
                          .problem = usual,
                          .backend = current_workspace() ? current_workspace()->backend : "",
                          .is_remote = remote.given()},
                         context.installation);
  mcp::Channel channel(STDIN_FILENO, output.get());
  mcp::serve(channel, tools);
  return kDone;
}

}  // namespace winnow::cli
