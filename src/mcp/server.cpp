#include "mcp/server.hpp"

#include <fmt/core.h>

#include <atomic>
#include <list>
#include <memory>
#include <thread>

#include "base/cancel.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "llm/members.hpp"
#include "mcp/reply_route.hpp"
#include "service/catalogue.hpp"

namespace winnow::mcp {
namespace {

using llm::member;

constexpr int kParseError = -32700;
constexpr int kInvalidRequest = -32600;
constexpr int kNoSuchMethod = -32601;
constexpr int kInvalidParameters = -32602;
constexpr int kUnsupportedVersion = -32022;
constexpr int kBusy = 429;  // A server's own codes belong outside the range that JSON-RPC reserves.

constexpr const char* kStatelessVersion = "2026-07-28";
constexpr std::array kHandshakeVersions{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
constexpr std::string_view kVersionWithBatches = "2025-03-26";
// From this version on, an error leaves out an id that could not be read. JSON-RPC has null for it.
constexpr std::string_view kFirstVersionWithoutNullId = "2025-11-25";
constexpr const char* kVersionKey = "io.modelcontextprotocol/protocolVersion";
constexpr const char* kCapabilitiesKey = "io.modelcontextprotocol/clientCapabilities";
constexpr int kListLifeMilliseconds = 3'600'000;
constexpr std::size_t kMaxCallsAtOnce = 64;
constexpr std::size_t kMaxBatchSize = 1024;

constexpr const char* kInstructions =
    "winnow checks and times kernels against a PyTorch reference. A problem is a Python file with Model, "
    "get_inputs() and get_init_inputs(), or one of SOL-ExecBench, FlashInfer Trace or GPU MODE. A kernel is "
    "a Python file with ModelNew, or with the suite's function, which takes the same "
    "arguments and runs CUDA, C++ or Triton of its own. Call describe_problem for the task and its rules, "
    "and list_kernels for what has been tried, by you or by others. Then give each kernel to "
    "run_correctness, as kernel_file or kernel_code and with a note, and ask profile_kernel what limits a "
    "right one. Every kernel is stored under an id, which later calls take as kernel_id, with edits for a "
    "small change. A kernel becomes the best only by beating the best so far side by side, so a slower try "
    "costs nothing. End with submit_kernel on the best, and with export_kernel if a package is wanted.";
constexpr const char* kWithoutFiles =
    " This server is on another machine, so it has neither kernel_file nor export_kernel: send a kernel as "
    "kernel_code, and a problem as problem_code.";

struct Request {
  std::shared_ptr<ReplyRoute> route;
  Json id;
  Json parameters;
  bool stateless = false;
};

struct RunningCall {
  explicit RunningCall(Json request_id) : id(std::move(request_id)) {}

  Json id;
  std::atomic<bool> done = false;
  std::jthread thread;  // Destroying it cancels the call.
};

Json server_info() { return {{"name", "winnow"}, {"version", base::version()}}; }

Json introduction(service::Caller caller) {
  const std::string instructions =
      fmt::format("{}{}", kInstructions, caller == service::Caller::User ? "" : kWithoutFiles);
  return {{"capabilities", {{"tools", Json::object()}}}, {"instructions", instructions}};
}

Json initialize_result(const Json& parameters, service::Caller caller) {
  const Json& wanted = member(parameters, "protocolVersion");
  const bool known =
      std::find(kHandshakeVersions.begin(), kHandshakeVersions.end(), wanted) != kHandshakeVersions.end();
  Json result = introduction(caller);
  result["protocolVersion"] = known ? wanted : Json(kHandshakeVersions.front());
  result["serverInfo"] = server_info();
  return result;
}

class Server {
 public:
  Server(Channel& channel, ToolService& tools, std::string agreed_version)
      : channel_(channel), tools_(tools), agreed_version_(std::move(agreed_version)) {}

  void run() {
    while (const auto line = channel_.receive()) {
      if (line->too_long) {
        refuse_line(kInvalidRequest, "the message is larger than the limit of 64 MiB");
      } else if (!base::trim(line->text).empty()) {
        handle_line(line->text);
      }
    }
    // A script may write its requests, close the pipe and then read.
    constexpr double kPollSeconds = 0.05;
    while (calls_running() > 0 && !channel_.client_left(kPollSeconds)) continue;
  }

 private:
  std::shared_ptr<ReplyRoute> new_route(ReplyRoute::Kind kind = ReplyRoute::Kind::Single) {
    return std::make_shared<ReplyRoute>(channel_, kind);
  }

  void handle_line(const std::string& line) {
    const auto message = base::parse_json(line);
    if (!message) return refuse_line(kParseError, message.error().message);
    if (!message->is_array()) return handle(*message, new_route());
    if (agreed_version_ != kVersionWithBatches)
      return refuse_line(kInvalidRequest, fmt::format("only version {} has batches", kVersionWithBatches));
    if (message->empty() || message->size() > kMaxBatchSize)
      return refuse_line(kInvalidRequest, fmt::format("a batch must have 1 to {} messages", kMaxBatchSize));
    const auto route = new_route(ReplyRoute::Kind::Batch);
    for (const Json& part : *message) handle(part, route);
  }

  void handle(const Json& message, std::shared_ptr<ReplyRoute> route) {
    const Json& id = member(message, "id");
    const Json& method = member(message, "method");
    const bool usable_id = id.is_string() || id.is_number();
    if (method.is_null() && (message.contains("result") || message.contains("error"))) return;
    Request request{std::move(route), usable_id ? id : Json(), member(message, "params")};
    if (member(message, "jsonrpc") != "2.0" || !method.is_string() ||
        (message.contains("id") && !usable_id)) {
      refuse(request, kInvalidRequest, "this is not a JSON-RPC 2.0 request");
    } else if (!usable_id) {
      if (method == "notifications/cancelled") cancel(member(request.parameters, "requestId"));
    } else if (!request.parameters.is_null() && !request.parameters.is_object()) {
      refuse(request, kInvalidParameters, "params must be an object");
    } else if (method == "initialize" && request.route->is_batch()) {
      refuse(request, kInvalidRequest, "initialize cannot be a part of a batch");
    } else if (method == "initialize") {
      Json result = initialize_result(request.parameters, tools_.caller());
      agreed_version_ = llm::text_member(result, "protocolVersion");
      respond(request, std::move(result));
    } else if (method == "ping" || accept_version(method, request)) {
      dispatch(method.get<std::string>(), std::move(request));
    }
  }

  // Without a handshake, each request has to say what it speaks.
  bool accept_version(const Json& method, Request& request) {
    const Json& meta = member(request.parameters, "_meta");
    const Json& version = member(meta, kVersionKey);
    request.stateless = agreed_version_.empty() || !version.is_null() || method == "server/discover";
    if (!request.stateless) return true;
    if (!version.is_string() || !member(meta, kCapabilitiesKey).is_object()) {
      refuse(request, kInvalidParameters,
             fmt::format("send initialize first, or put {} and {} into params._meta", kVersionKey,
                         kCapabilitiesKey));
      return false;
    }
    if (version == kStatelessVersion) return true;
    refuse(request, kUnsupportedVersion, "unsupported protocol version",
           {{"supported", Json::array({kStatelessVersion})}, {"requested", version}});
    return false;
  }

  void dispatch(const std::string& method, Request request) {
    if (method == "ping") return respond(request, Json::object());
    if (method == "tools/call") return start_call(std::move(request));
    Json result;
    if (method == "tools/list") {
      result["tools"] = tools_.list();
    } else if (method == "server/discover") {
      result = introduction(tools_.caller());
      result["supportedVersions"] = Json::array({kStatelessVersion});
    } else {
      return refuse(request, kNoSuchMethod, "there is no method " + base::shorten(method, 80));
    }
    if (request.stateless) result.update({{"ttlMs", kListLifeMilliseconds}, {"cacheScope", "public"}});
    respond(request, std::move(result));
  }

  void start_call(Request request) {
    const Json& name = member(request.parameters, "name");
    const Json& arguments = member(request.parameters, "arguments");
    const auto* tool = name.is_string() ? service::find_tool(name.get<std::string>()) : nullptr;
    if (tool == nullptr || !tool->is_for(tools_.caller())) {
      return refuse(request, kInvalidParameters,
                    "there is no tool " + base::shorten(base::dump_json(name), 80));
    }
    if (!arguments.is_null() && !arguments.is_object()) {
      return refuse(request, kInvalidParameters, "arguments must be an object");
    }
    if (calls_running() >= kMaxCallsAtOnce) {
      return refuse(request, kBusy, fmt::format("{} calls are running, which is the limit", kMaxCallsAtOnce));
    }
    RunningCall& call = calls_.emplace_back(request.id);
    call.thread = std::jthread([this, &call, request = std::move(request)](const std::stop_token& token) {
      const base::CancelScope scope(token);
      run_call(request);
      call.done = true;
    });
  }

  void run_call(const Request& request) {
    const Json& token = member(member(request.parameters, "_meta"), "progressToken");
    std::atomic<int> steps = 0;
    const auto report = [&](std::string_view stage) {
      if (token.is_null() || base::cancelled()) return;
      channel_.send({{"jsonrpc", "2.0"},
                     {"method", "notifications/progress"},
                     {"params", {{"progressToken", token}, {"progress", ++steps}, {"message", stage}}}});
    };
    const Json& arguments = member(request.parameters, "arguments");
    try {
      Json result = tools_.call(llm::text_member(request.parameters, "name"),
                                arguments.is_null() ? Json::object() : arguments, report);
      base::throw_if_cancelled();
      respond(request, std::move(result));
    } catch (const base::Cancelled&) {
      return;  // A cancelled request gets no reply.
    }
  }

  void cancel(const Json& id) {
    for (RunningCall& call : calls_) {
      if (call.id == id) call.thread.request_stop();
    }
  }

  std::size_t calls_running() {
    calls_.remove_if([](const RunningCall& call) { return call.done.load(); });
    return calls_.size();
  }

  static void respond(const Request& request, Json result) {
    if (request.stateless) {
      result["resultType"] = "complete";
      result["_meta"]["io.modelcontextprotocol/serverInfo"] = server_info();
    }
    request.route->send({{"jsonrpc", "2.0"}, {"id", request.id}, {"result", std::move(result)}});
  }

  void refuse(const Request& request, int code, const std::string& message,
              const Json& data = nullptr) const {
    Json reply{{"jsonrpc", "2.0"}, {"id", request.id}, {"error", {{"code", code}, {"message", message}}}};
    if (!data.is_null()) reply["error"]["data"] = data;
    const bool has_null_id = !agreed_version_.empty() && agreed_version_ < kFirstVersionWithoutNullId;
    if (request.id.is_null() && !has_null_id) reply.erase("id");
    request.route->send(std::move(reply));
  }

  void refuse_line(int code, const std::string& message) { refuse({new_route()}, code, message); }

  Channel& channel_;
  ToolService& tools_;
  std::string agreed_version_;  // Empty without a handshake.
  std::list<RunningCall> calls_;
};

}  // namespace

void serve(Channel& channel, ToolService& tools, const std::string& agreed_version) {
  Server(channel, tools, agreed_version).run();
}

}  // namespace winnow::mcp
