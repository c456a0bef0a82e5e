#include <unistd.h>

#include "base/errors.hpp"
#include "cli/command.hpp"
#include "cli/server.hpp"

namespace winnow::cli {

int serve_command(const Context& context, Arguments& arguments) {
  double idle_seconds = 900;
  bool stop = false;
  arguments.option("--idle", idle_seconds, "Exits after this many seconds without a job");
  arguments.flag("--stop", stop, "Ends the server that is running");
  if (!arguments.parse()) return kDone;

  if (stop) {
    const bool stopped = stop_server(context.installation);
    context.print({{"stopped", stopped}}, stopped ? "the server has stopped" : "no server is running");
    return kDone;
  }
  if (!(idle_seconds > 0)) throw base::UsageError("--idle must be a positive number of seconds");
  serve(context.installation, idle_seconds, [&](const base::Path& socket) {
    context.print({{"socket", socket}, {"pid", getpid()}}, "listening on " + socket.string());
  });
  return kDone;
}

}  // namespace winnow::cli
