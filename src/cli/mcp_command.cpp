#include <fcntl.h>

#include "base/errors.hpp"
#include "base/unique_fd.hpp"
#include "cli/judge_arguments.hpp"
#include "mcp/server.hpp"
#include "service/toolbox.hpp"

namespace winnow::cli {
namespace {

class McpCommand final : public Command {
 public:
  Help help() const override {
    return {"mcp", "Serve the tools to a coding agent, over the Model Context Protocol on stdio",
            "claude mcp add winnow -- winnow mcp --require-kernel"};
  }

  void declare(Arguments& arguments) override { declare_judge_arguments(arguments, options_); }

  int run(const Context& context) override {
    judge::validate(options_);
    // From here on, whatever a library or a child prints goes to standard error, and not into the protocol.
    const base::UniqueFd output(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!output || ::dup2(STDERR_FILENO, STDOUT_FILENO) < 0) base::throw_errno("cannot take standard output");

    service::Toolbox toolbox(context.installation);
    mcp::ToolService tools(toolbox, options_, context.installation);
    mcp::Channel channel(STDIN_FILENO, output.get());
    mcp::serve(channel, tools);
    return kDone;
  }

 private:
  judge::Options options_;
};

}  // namespace

std::unique_ptr<Command> mcp_command() { return std::make_unique<McpCommand>(); }

}  // namespace winnow::cli
