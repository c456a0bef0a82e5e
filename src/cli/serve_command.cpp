#include <unistd.h>

#include "base/errors.hpp"
#include "cli/server.hpp"

namespace winnow::cli {
namespace {

class ServeCommand final : public Command {
 public:
  Help help() const override { return {"serve", "Keep workers warm for later commands", "winnow serve &"}; }

  void declare(Arguments& arguments) override {
    arguments.option("--idle", idle_seconds_, "Exits after this many seconds without a job");
    arguments.flag("--stop", stop_, "Ends the server that is running");
  }

  int run(const Context& context) override {
    if (stop_) {
      const bool stopped = stop_server(context.installation);
      context.print({{"stopped", stopped}}, stopped ? "the server has stopped" : "no server is running");
      return kDone;
    }
    if (!(idle_seconds_ > 0)) throw base::UsageError("--idle must be a positive number of seconds");
    serve(context.installation, idle_seconds_, [&](const base::Path& socket) {
      context.print({{"socket", socket}, {"pid", getpid()}}, "listening on " + socket.string());
    });
    return kDone;
  }

 private:
  double idle_seconds_ = 900;
  bool stop_ = false;
};

}  // namespace

std::unique_ptr<Command> serve_command() { return std::make_unique<ServeCommand>(); }

}  // namespace winnow::cli
