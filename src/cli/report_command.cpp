#include <fmt/core.h>

#include "base/cancel.hpp"
#include "base/json.hpp"
#include "cli/store_option.hpp"
#include "report/format.hpp"
#include "report/server.hpp"
#include "report/site.hpp"

namespace winnow::cli {
namespace {

void keep_current(report::Site& site, double interval) {
  Context::progress("Keeping the site up to date. Ctrl-C stops.");
  try {
    while (true) {
      base::sleep_for(interval);
      site.refresh();
    }
  } catch (const base::Cancelled&) {
    return;  // The ordinary way to stop, and the result is already printed.
  }
}

}  // namespace

int report_command(const Context& context, Arguments& arguments) {
  StoreToRead store;
  std::optional<std::string> named_out;
  bool watch = false;
  bool serve = false;
  std::string host = "127.0.0.1";
  int port = 8700;
  double interval = 5;
  store.declare(arguments);
  arguments.option("--out", named_out, "The folder of the site (default: report in the store's folder)");
  arguments.flag("--watch", watch, "Keep the site up to date until Ctrl-C");
  arguments.flag("--serve", serve, "As --watch, and serve the site over HTTP");
  arguments.option("--host", host, "The address to serve on; whoever can reach it can read the site");
  arguments.option("--port", port, "The port to serve on; 0 takes a free one");
  arguments.option("--interval", interval, "Seconds between two looks at the store");
  if (!arguments.parse()) return kDone;

  if (!(interval > 0)) throw base::UsageError("--interval must be more than 0 seconds");
  if (named_out && named_out->empty()) throw base::UsageError("--out is empty");
  const bool stays = watch || serve;
  if (!stays) store.require_folder_if_named();  // Else a sweep may be about to make it.
  const base::Path out =
      std::filesystem::absolute(named_out ? base::Path(*named_out) : store.directory() / "report");
  std::optional<report::Server> server;
  if (serve) server.emplace(context.installation, out, host, port);

  report::Site site(store.directory(), out);
  const report::Refresh done = site.refresh();
  const std::string summary =
      done.runs == 0 ? store.no_runs_message()
                     : fmt::format("{}: wrote {} of {}.", report::show_count(done.runs, "run"),
                                   report::show_count(done.written), report::show_count(done.files, "file"));
  context.print({{"index", done.index.string()},
                 {"url", server ? Json(server->url()) : Json()},
                 {"runs", done.runs},
                 {"files", done.files},
                 {"written", done.written},
                 {"removed", done.removed},
                 {"scores", context.json ? site.scores() : Json()}},
                summary + "\nOpen " + (server ? server->url() : done.index.string()));
  if (stays) keep_current(site, interval);
  return kDone;
}

}  // namespace winnow::cli
