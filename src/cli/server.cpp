#include "cli/server.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <atomic>
#include <future>
#include <list>

#include "base/cancel.hpp"
#include "base/errors.hpp"
#include "base/file_lock.hpp"
#include "base/hash.hpp"
#include "cli/command.hpp"
#include "device/lock_wait.hpp"
#include "sandbox/policy.hpp"
#include "service/toolbox.hpp"
#include "worker/channel.hpp"

namespace winnow::cli {
namespace {

// For a job that was interrupted, to hand over what it has.
constexpr double kSecondsToWindUp = 10;

base::Path socket_path(const base::Installation& installation) {
  base::LabelledHash hash;
  // The module's time too, so that a server from before an upgrade is left alone.
  std::error_code ignored;
  const auto built = std::filesystem::last_write_time(installation.package / "_core.abi3.so", ignored);
  hash.add("python", installation.python.parent_path().string())
      .add("package", installation.package.string());
  hash.add("built", std::to_string(built.time_since_epoch().count()))
      .add("cache", base::cache_directory().string());
  std::vector<std::string> environment = sandbox::scrubbed_environment();
  std::ranges::sort(environment);
  for (const std::string& variable : environment) {
    if (!variable.starts_with("PATH=")) hash.add("variable", variable);  // Shells add to that one freely.
  }
  hash.add("lock timeout", base::environment_variable("WINNOW_LOCK_TIMEOUT").value_or(""));
  return base::Path(fmt::format("/tmp/winnow-serve-{}", getuid())) / hash.hex().substr(0, 24);
}

bool is_private_folder(const base::Path& folder) {
  struct stat status {};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == getuid() &&
         (status.st_mode & 077) == 0;
}

// Applies connect or bind to a new socket. Empty if that fails.
base::UniqueFd socket_at(const base::Path& path, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.string().copy(address.sun_path, sizeof address.sun_path - 1);
  base::UniqueFd made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (made && attach(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    made.reset();
  return made;
}

std::optional<worker::Channel> connect_to_server(const base::Installation& installation) {
  const base::Path path = socket_path(installation);
  base::UniqueFd connection =
      is_private_folder(path.parent_path()) ? socket_at(path, connect) : base::UniqueFd();
  return connection ? std::optional(worker::Channel(std::move(connection))) : std::nullopt;
}

class Server {
 public:
  Server(const base::Installation& installation, base::UniqueFd listener)
      : toolbox_(installation), listener_(std::move(listener)) {}
  Server(const Server&) = delete;
  ~Server() {
    for (Client& client : clients_) client.stop.request_stop();
  }

  void run(double idle_seconds) {
    auto idle = base::Deadline::after(idle_seconds);
    while (!stopping_ && !idle.passed()) {
      std::vector<pollfd> watched{{listener_.get(), POLLIN, 0}};
      for (const Client& client : clients_) {
        watched.push_back({client.stop.stop_requested() ? -1 : client.channel.descriptor(), POLLRDHUP, 0});
      }
      base::poll_until(watched, base::Deadline::after(0.1));
      base::working_folder();  // Without one it ends, and commands go on by themselves.
      const std::string notice = device::lock_wait_notice();
      auto event = watched.begin() + 1;
      for (Client& client : clients_) {
        if (event++->revents != 0) client.stop.request_stop();  // Ctrl-C at the other end.
        if (client.notice != notice) client.offer(notice);
      }
      if (watched[0].revents != 0) accept_client();
      if (!clients_.empty()) idle = base::Deadline::after(idle_seconds);
      clients_.remove_if([](const Client& client) {
        return client.done.wait_for(base::Seconds(0)) == std::future_status::ready;
      });
    }
  }

 private:
  struct Client {
    explicit Client(base::UniqueFd connection) : channel(std::move(connection)) {}

    void send(const Json& reply, const base::Deadline& deadline = base::Deadline::never()) {
      const std::lock_guard lock(sending);
      channel.send(base::dump_json(reply), {}, deadline);
    }
    // Never waits, since a client that is stopped must not hold up the others.
    void offer(const std::string& text) {
      const std::unique_lock lock(sending, std::try_to_lock);
      pollfd room{channel.descriptor(), POLLOUT, 0};
      if (!lock || poll(&room, 1, 0) <= 0) return;
      notice = text;
      if (!text.empty()) channel.send(base::dump_json({{"notice", text}}));
    }

    worker::Channel channel;
    std::mutex sending;
    std::string notice;  // The last that it was told.
    std::stop_source stop;
    std::future<void> done;
  };

  void accept_client() {
    base::UniqueFd connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection && base::is_machine_errno(errno)) {
      // A job that ends gives descriptors back. With none, the client would wait for ever.
      if (clients_.empty()) base::throw_errno("the server cannot take a connection");
      base::sleep_for(0.1);
    }
    if (!connection) return;
    Client& client = clients_.emplace_back(std::move(connection));
    try {
      // Whatever else the job throws stays in the future, and the client sees its connection close.
      client.done = std::async(std::launch::async, [this, &client] {
        const base::CancelScope scope(client.stop.get_token());
        answer(client);
      });
    } catch (const std::system_error&) {  // There is no thread for it, so it goes on by itself.
      clients_.pop_back();
    }
  }

  void answer(Client& client) {
    const auto message = client.channel.receive();
    const auto request = base::parse_json(message ? message->payload : "");
    if (!request) return;
    if (request->contains("stop")) {
      stopping_ = true;
      return;
    }
    try {
      service::ToolRequest job = service::request_from_json(*request);
      // The client's, so that a problem's relative paths lead where they would without a server.
      for (const base::UniqueFd& folder : message->descriptors)
        job.options.working_folder =
            std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", folder.get()));
      const auto report = [&](std::string_view stage) { client.send({{"stage", stage}}); };
      const Json reply{{"result", to_json(toolbox_.call(job, report))}};
      if (!base::cancelled()) return client.send(reply);
      const base::CancelScope unstoppable{std::stop_token()};
      client.send(reply, base::Deadline::after(kSecondsToWindUp));
    } catch (const base::UsageError& error) {
      client.send({{"usage_error", error.what()}});
    }
  }

  service::Toolbox toolbox_;
  base::UniqueFd listener_;
  std::atomic<bool> stopping_ = false;
  std::list<Client> clients_;
};

// Whoever holds this lock owns the socket's name, so a name left by `kill -9` can be taken over safely.
base::UniqueFd open_name_lock(const base::Path& socket) {
  return base::UniqueFd(open((socket.string() + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
}

std::optional<service::ToolResult> await_result(worker::Channel& channel, const judge::Progress& progress) {
  while (const auto message = channel.receive()) {
    const Json reply = Json::parse(message->payload);
    if (reply.contains("usage_error")) throw base::UsageError(reply["usage_error"]);
    if (reply.contains("result")) return service::result_from_json(reply["result"]);
    if (reply.contains("notice")) Context::progress(reply["notice"].get<std::string>());
    if (reply.contains("stage") && progress) progress(reply["stage"].get<std::string>());
  }
  Context::progress("winnow: the server has gone; going on without it");
  return std::nullopt;
}

// Stops the job. This thread is cancelled already, so it waits with a plain poll().
std::optional<service::ToolResult> fetch_partial_result(worker::Channel& channel) {
  constexpr int kLookEveryMs = 100;
  shutdown(channel.descriptor(), SHUT_WR);
  for (const auto deadline = base::Deadline::after(kSecondsToWindUp); !deadline.passed();) {
    const auto message = channel.try_receive();
    if (!message) break;
    if (!message->has_value()) {
      pollfd watched{channel.descriptor(), POLLIN, 0};
      poll(&watched, 1, kLookEveryMs);
    } else if (const Json reply = Json::parse(message->value().payload); reply.contains("result")) {
      return service::result_from_json(reply["result"]);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<service::ToolResult> ask_server(const base::Installation& installation,
                                              const service::ToolRequest& request,
                                              const judge::Progress& progress) {
  auto channel = connect_to_server(installation);
  if (!channel) return std::nullopt;
  const base::UniqueFd folder(open(".", O_PATH | O_CLOEXEC));
  if (!folder) return std::nullopt;
  channel->send(base::dump_json(to_json(request)), {folder.get()});
  try {
    return await_result(*channel, progress);
  } catch (const base::Cancelled&) {
    auto partial = request.arguments.value("partial", false) ? fetch_partial_result(*channel) : std::nullopt;
    if (!partial) throw;
    return partial;
  }
}

bool stop_server(const base::Installation& installation) {
  auto channel = connect_to_server(installation);
  if (!channel) return false;
  channel->send(R"({"stop": true})");
  const base::UniqueFd lock = open_name_lock(socket_path(installation));
  if (lock) base::wait_for_file_lock(lock.get(), LOCK_EX, "the server's lock");
  return true;
}

void serve(const base::Installation& installation, double idle_seconds,
           const std::function<void(const base::Path&)>& on_listening) {
  const base::Path path = socket_path(installation);
  mkdir(path.parent_path().c_str(), 0700);
  if (!is_private_folder(path.parent_path())) {
    throw base::MachineError(path.parent_path().string() + " must be a folder that only you can enter");
  }
  const base::UniqueFd lock = open_name_lock(path);
  if (!lock) base::throw_errno("cannot lock " + path.string());
  if (!base::try_file_lock(lock.get(), LOCK_EX, path.string()))
    throw base::UsageError("a server is running already; `winnow serve --stop` ends it");
  unlink(path.c_str());
  base::UniqueFd listener = socket_at(path, bind);
  if (!listener || chmod(path.c_str(), 0600) != 0 || listen(listener.get(), SOMAXCONN) != 0) {
    base::throw_errno("cannot listen on " + path.string());
  }
  Server server(installation, std::move(listener));
  on_listening(path);
  try {
    server.run(idle_seconds);
  } catch (const base::Cancelled&) {
    // Ctrl-C or SIGTERM is an ordinary way for a server to end.
  }
  unlink(path.c_str());
}

}  // namespace winnow::cli
