#include <unistd.h>

#include <cmath>

#include "base/json_fields.hpp"
#include "cli/command.hpp"
#include "cli/judge_arguments.hpp"
#include "cli/server.hpp"
#include "sandbox/policy.hpp"
#include "service/gate.hpp"
#include "service/host.hpp"

namespace winnow::cli {
namespace {

// Settings, in python/winnow/_server/settings.py, mirrors it.
struct HttpSettings {
  std::optional<std::string> address;
  bool no_token = false;
  std::optional<std::string> certificate;
  std::optional<std::string> key;
  std::vector<std::string> origins;
  int queue = 256;
  int max_request_mb = 16;
  double deadline = 1800;
  std::string store = service::kDefaultStore;
  service::GateSettings gate;
  bool json = false;
  WINNOW_FIELDS(address, no_token, certificate, key, origins, queue, max_request_mb, deadline, store, gate,
                json)
};

void declare_http_arguments(Arguments& arguments, HttpSettings& settings) {
  arguments.option_or_flag("--http", settings.address, "[HOST:PORT]",
                           "Serves other machines instead, with WINNOW_TOKEN (default: 127.0.0.1:10907). All "
                           "options below need it");
  arguments.flag("--no-token", settings.no_token, "Asks for no token, on loopback alone");
  arguments.option("--tls-cert", settings.certificate, "Speaks HTTPS, with this PEM certificate chain");
  arguments.option("--tls-key", settings.key, "Its private key, unless that is in the same file");
  arguments.option("--allow-origin", settings.origins, "An Origin header to accept; may be repeated");
  arguments.option("--queue", settings.queue, "Tasks that may wait or run at once; more get 429");
  arguments.option("--max-request-mb", settings.max_request_mb, "A larger request gets 413");
  arguments.option("--deadline", settings.deadline, "Seconds after which a task gets 504, waiting included");
  arguments.option("--store", settings.store, "The folder that keeps the kernels of MCP clients");
  arguments.option("--ray", settings.gate.ray, "Serves the Ray cluster at this address");
  declare_judge_arguments(arguments, settings.gate.options);
}

void check_sandbox_for_strangers(const Context& context, bool required) {
  for (const sandbox::Layer& layer : sandbox::probe_layers(context.installation)) {
    if (layer.active) continue;
    const std::string lack =
        fmt::format("this machine lacks a part of the sandbox: {} ({})", layer.name, layer.detail);
    if (required) throw base::MachineError(lack);
    Context::progress("winnow: warning: " + lack + ". Serve only clients that you trust");
  }
}

void serve_over_http(const Context& context, HttpSettings settings) {
  constexpr int kMostRequestMb = base::kMaxJsonBytes >> 20;
  constexpr int kLongestQueue = 100'000;
  judge::Options& options = settings.gate.options;
  if (settings.queue < 1 || settings.queue > kLongestQueue)
    throw base::UsageError("--queue must be from 1 to {}", kLongestQueue);
  if (settings.max_request_mb < 1 || settings.max_request_mb > kMostRequestMb)
    throw base::UsageError("--max-request-mb must be from 1 to {}", kMostRequestMb);
  if (!(settings.deadline > 0) || !std::isfinite(settings.deadline))
    throw base::UsageError("--deadline must be a positive number of seconds");
  if (settings.key && !settings.certificate) throw base::UsageError("--tls-key needs --tls-cert");
  if (options.has_baseline_file())
    throw base::UsageError("a server's --baseline must be eager, compile or both");
  judge::validate(options);
  judge::make_paths_absolute(options);
  if (!settings.gate.ray) check_sandbox_for_strangers(context, options.require_sandbox);

  for (const auto& secret : {std::optional(settings.store), settings.certificate, settings.key}) {
    if (secret) settings.gate.hidden.push_back(base::working_folder() / *secret);
  }
  settings.json = context.json;
  service::host().serve_http(base::dump_json(base::json_of(settings)));
}

}  // namespace

int serve_command(const Context& context, Arguments& arguments) {
  constexpr double kUsualIdleSeconds = 900;
  std::optional<double> idle;
  bool stop = false;
  HttpSettings http;
  arguments.option("--idle", idle, "Exits after this many seconds without a job (default: 900)");
  arguments.flag("--stop", stop, "Ends the server that is running");
  declare_http_arguments(arguments, http);
  if (!arguments.parse()) return kDone;

  if (http.address) {
    if (idle || stop) throw base::UsageError("--idle and --stop do not go with --http, which SIGTERM ends");
    serve_over_http(context, std::move(http));
    return kDone;
  }
  if (base::json_of(http) != base::json_of(HttpSettings()))
    throw base::UsageError(
        "without --http, serve takes only --idle and --stop: each command brings its options");
  if (stop) {
    const bool stopped = stop_server(context.installation);
    context.print(
        {{"stopped", stopped}},
        stopped ? "the server has stopped" : "no server is running, unless with --http, which SIGTERM ends");
    return kDone;
  }
  const double idle_seconds = idle.value_or(kUsualIdleSeconds);
  if (!(idle_seconds > 0)) throw base::UsageError("--idle must be a positive number of seconds");
  serve(context.installation, idle_seconds, [&](const base::Path& socket) {
    context.print({{"socket", socket}, {"pid", getpid()}}, "listening on " + socket.string());
  });
  return kDone;
}

}  // namespace winnow::cli
