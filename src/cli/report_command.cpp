#include <fmt/core.h>

#include "base/cancel.hpp"
#include "base/json.hpp"
#include "cli/store_option.hpp"
#include "report/format.hpp"
#include "report/server.hpp"
#include "report/site.hpp"

namespace winnow::cli {
namespace {

class ReportCommand final : public Command {
 public:
  Help help() const override {
    return {"report", "Write the store as a static site", "winnow report --out site --serve"};
  }

  void declare(Arguments& arguments) override {
    store_.declare(arguments);
    arguments.option("--out", out_, "The folder of the site (default: report in the store's folder)");
    arguments.flag("--watch", watch_, "Keep the site up to date until Ctrl-C");
    arguments.flag("--serve", serve_, "As --watch, and serve the site over HTTP");
    arguments.option("--host", host_, "The address to serve on; whoever can reach it can read the site");
    arguments.option("--port", port_, "The port to serve on; 0 takes a free one");
    arguments.option("--interval", interval_, "Seconds between two looks at the store");
  }

  int run(const Context& context) override {
    if (!(interval_ > 0)) throw base::UsageError("--interval must be more than 0 seconds");
    if (out_ && out_->empty()) throw base::UsageError("--out is empty");
    const bool stays = watch_ || serve_;
    if (!stays) store_.require_folder_if_named();  // Else a sweep may be about to make it.
    const base::Path out =
        std::filesystem::absolute(out_ ? base::Path(*out_) : store_.directory() / "report");
    std::optional<report::Server> server;
    if (serve_) server.emplace(context.installation, out, host_, port_);

    report::Site site(store_.directory(), out);
    const report::Refresh done = site.refresh();
    const std::string summary =
        done.runs == 0
            ? store_.no_runs_message()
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
    if (stays) keep_current(site);
    return kDone;
  }

 private:
  void keep_current(report::Site& site) const {
    Context::progress("Keeping the site up to date. Ctrl-C stops.");
    try {
      while (true) {
        base::sleep_for(interval_);
        site.refresh();
      }
    } catch (const base::Cancelled&) {
      return;  // The ordinary way to stop, and the result is already printed.
    }
  }

  StoreToRead store_;
  std::optional<std::string> out_;
  bool watch_ = false;
  bool serve_ = false;
  std::string host_ = "127.0.0.1";
  int port_ = 8700;
  double interval_ = 5;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace winnow::cli
