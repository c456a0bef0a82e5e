#include "sandbox/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>

#include "base/c_strings.hpp"
#include "base/cancel.hpp"
#include "base/errors.hpp"
#include "base/json_fields.hpp"
#include "sandbox/captured_output.hpp"
#include "sandbox/launch.hpp"

namespace winnow::sandbox {
namespace {

using base::UniqueFd;

// Above the launcher's own descriptors, so that putting one in its place overwrites no other.
UniqueFd moved_up(const UniqueFd& fd) {
  UniqueFd high(fd ? fcntl(fd.get(), F_DUPFD_CLOEXEC, kReportFd + 1) : -1);
  if (!high) base::throw_errno("cannot open a descriptor for a child process");
  return high;
}

// Unlike a pipe, it needs no feeding and raises no SIGPIPE.
UniqueFd file_holding(std::string_view content) {
  UniqueFd file = moved_up(UniqueFd(memfd_create("winnow-input", MFD_CLOEXEC)));
  base::write_all(file.get(), content);
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) base::throw_errno("cannot make a pipe");
    reader.reset(ends[0]);
    writer = moved_up(UniqueFd(ends[1]));
    fcntl(reader.get(), F_SETFL, O_NONBLOCK);
  }
  UniqueFd reader, writer;
};

// A running winnow-launch. Destroying it ends the command and all its descendants, and waits for that.
class Launcher {
 public:
  // descriptors[i] becomes its descriptor i.
  Launcher(std::vector<std::string> arguments, std::vector<std::string> environment,
           const std::array<int, kReportFd + 1>& descriptors) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd <= kReportFd; ++fd) posix_spawn_file_actions_adddup2(&actions, descriptors[fd], fd);
    // In a session of its own it outlives a signal to the caller's group, and can still clear up.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    const int error = posix_spawn(&pid_, arguments[0].c_str(), &actions, &attributes,
                                  base::c_strings(arguments).data(), base::c_strings(environment).data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = error;
    if (error != 0) base::throw_errno("cannot start " + arguments[0]);
  }
  Launcher(const Launcher&) = delete;

  ~Launcher() {
    if (waitpid(pid_, nullptr, WNOHANG) != 0) return;
    kill(pid_, SIGTERM);
    kill(pid_, SIGCONT);
    while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

 private:
  pid_t pid_ = 0;
};

base::Path program_of(const Command& command) {
  if (command.arguments.empty()) throw base::MachineError("cannot run an empty command");
  const std::string& name = command.arguments.front();
  if (name == kPrintLayers) return {};
  if (name.find('/') != std::string::npos) return std::filesystem::absolute(command.directory / name);
  if (const auto found = base::find_program(name)) return *found;
  throw base::MachineError("cannot run {}: it is not on PATH", name);
}

// The launcher changes its folder before it applies the policy.
Policy with_absolute_paths(Policy policy) {
  const auto make_absolute = [](base::Path& path) {
    if (!path.empty()) path = std::filesystem::absolute(path);
  };
  make_absolute(policy.scratch);
  make_absolute(policy.tool_folder);
  for (base::Path& path : policy.readable) make_absolute(path);
  for (base::Path& path : policy.hidden) make_absolute(path);
  return policy;
}

std::string request_for(const Command& command) {
  LaunchRequest request{getpid(), program_of(command), command.directory};
  if (command.policy) {
    request.policy = with_absolute_paths(*command.policy);
    request.policy->readable.push_back(request.program);
    if (command.directory.empty()) request.directory = request.policy->scratch;
  }
  std::string bytes;
  Json::to_cbor(base::json_of(request), bytes);
  return bytes;
}

std::vector<std::string> environment_of(const Command& command) {
  std::vector<std::string> environment = command.environment;
  if (!command.policy || command.policy->scratch.empty()) return environment;
  for (const std::string_view prefix : {"HOME=", "TMPDIR="}) {
    std::erase_if(environment, [&](const std::string& entry) { return entry.starts_with(prefix); });
    environment.push_back(std::string(prefix) + std::filesystem::absolute(command.policy->scratch).string());
  }
  return environment;
}

// False if there was nothing to read.
bool read_some(int fd, CapturedOutput& output) {
  std::array<char, 1 << 16> chunk;
  const ssize_t count = read(fd, chunk.data(), chunk.size());
  if (count > 0) output.append({chunk.data(), static_cast<std::size_t>(count)});
  return count > 0;
}

// Collects output until the launcher reports or dies. False at the deadline.
bool await_report(int report_fd, int output_fd, CapturedOutput& output, const base::Deadline& deadline) {
  std::array<pollfd, 2> watched{{{report_fd, POLLIN, 0}, {output_fd, POLLIN, 0}}};
  while (base::poll_until(watched, deadline)) {
    if (watched[0].revents != 0) return true;
    if (!read_some(output_fd, output) && (watched[1].revents & POLLHUP) != 0) watched[1].fd = -1;
    if (deadline.passed()) break;
  }
  return false;
}

Completion completion_from(int report_fd, const Command& command, std::string output) {
  const std::string& name = command.arguments.front();
  LaunchReport report{};
  if (read(report_fd, &report, sizeof report) != sizeof report) {
    throw base::MachineError("the launcher of {} died: {}", name, output);
  }
  if (report.kind == LaunchReport::Kind::NotStarted) {
    throw base::MachineError("cannot run {}: {}", name, output);
  }
  if (report.kind == LaunchReport::Kind::OverLimit && command.policy) {
    const auto limit = static_cast<Limit>(report.value);
    output += fmt::format("\n{} was stopped: {}\n", name, describe(limit, *command.policy));
    return {Completion::Ending::Signalled, SIGKILL, std::move(output), limit};
  }
  if (WIFSIGNALED(report.value))
    return {Completion::Ending::Signalled, WTERMSIG(report.value), std::move(output)};
  return {Completion::Ending::Exited, WEXITSTATUS(report.value), std::move(output)};
}

}  // namespace

Completion run(const base::Installation& installation, const Command& command) {
  base::throw_if_cancelled();
  const auto deadline = base::Deadline::after(command.timeout_seconds);
  const UniqueFd request = file_holding(request_for(command));
  const UniqueFd input = file_holding(command.input);
  std::vector<std::string> arguments = command.arguments;
  arguments.insert(arguments.begin(), installation.package / "bin" / "winnow-launch");

  Pipe output_pipe;
  Pipe report_pipe;
  CapturedOutput output(command.max_output_bytes);
  bool ended = false;
  {
    const int sink = output_pipe.writer.get();
    const Launcher launcher(std::move(arguments), environment_of(command),
                            {input.get(), sink, sink, request.get(), report_pipe.writer.get()});
    output_pipe.writer.reset();
    report_pipe.writer.reset();
    ended = await_report(report_pipe.reader.get(), output_pipe.reader.get(), output, deadline);
  }
  while (read_some(output_pipe.reader.get(), output)) {
  }
  if (!ended) return {Completion::Ending::TimedOut, SIGKILL, output.text()};
  return completion_from(report_pipe.reader.get(), command, output.text());
}

Layers probe_layers(const base::Installation& installation) {
  const base::TempDir scratch("winnow-probe");
  const Completion probe =
      run(installation, {.arguments = {kPrintLayers}, .policy = Policy{.scratch = scratch.path()}});
  const Json layers = Json::parse(probe.output, nullptr, /*allow_exceptions=*/false);
  if (!probe.succeeded() || !layers.is_array()) {
    throw base::MachineError("cannot try out the sandbox: " + probe.output);
  }
  return layers_from_json(layers);
}

}  // namespace winnow::sandbox
