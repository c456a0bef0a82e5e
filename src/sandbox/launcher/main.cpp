// winnow-launch: see sandbox/launch.hpp.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/errors.hpp"
#include "base/json_fields.hpp"
#include "sandbox/confine.hpp"
#include "sandbox/group.hpp"
#include "sandbox/launch.hpp"

namespace winnow::sandbox {
namespace {

LaunchRequest read_request() {
  std::string bytes(std::max<off_t>(lseek(kRequestFd, 0, SEEK_END), 0), '\0');
  if (pread(kRequestFd, bytes.data(), bytes.size(), 0) <= 0) {
    throw base::MachineError("winnow-launch is a part of winnow, and is not run by hand");
  }
  return base::from_json<LaunchRequest>(Json::from_cbor(bytes), base::Reading::Message);
}

// The caller's other threads and libraries may have opened descriptors without O_CLOEXEC.
void close_stray_descriptors() {
  std::vector<int> open_now;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    open_now.push_back(std::stoi(entry.path().filename()));
  }
  for (const int fd : open_now) {
    if (fd > STDERR_FILENO && fd != kReportFd) close(fd);
  }
  fcntl(kReportFd, F_SETFD, FD_CLOEXEC);
}

void send_report(LaunchReport report) {
  [[maybe_unused]] const ssize_t written = write(kReportFd, &report, sizeof report);
}

// fork() that returns only once the child leads a group of its own.
pid_t fork_group() {
  std::array<int, 2> gate{};
  if (pipe2(gate.data(), O_CLOEXEC) != 0) base::throw_errno("cannot make a pipe");
  const pid_t child = fork();
  if (child < 0) base::throw_errno("cannot fork");
  if (child == 0) setsid();
  close(gate[1]);
  char nothing = 0;
  [[maybe_unused]] const ssize_t end_of_file = read(gate[0], &nothing, 1);
  close(gate[0]);
  return child;
}

[[noreturn]] void become_command(const LaunchRequest& request, char** arguments, pid_t launcher) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != launcher) _exit(EXIT_FAILURE);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (!request.directory.empty() && chdir(request.directory.c_str()) != 0) {
    base::throw_errno("cannot enter " + request.directory.string());
  }
  if (request.policy) {
    const Layers layers = confine_self(*request.policy, {.starts_afresh = true});
    if (arguments[0] == std::string_view(kPrintLayers)) {
      base::write_all(STDOUT_FILENO, to_json(layers).dump());
      _exit(EXIT_SUCCESS);
    }
  }
  execv(request.program.c_str(), arguments);
  base::throw_errno(request.program.string());
}

// Nothing if the launcher was told to stop.
std::optional<LaunchReport> watch(pid_t command, const std::optional<Policy>& policy) {
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int number : {SIGCHLD, SIGTERM, SIGALRM}) sigaddset(&awaited, number);
  constexpr useconds_t kWatchMicroseconds = 100'000;
  if (policy) ualarm(kWatchMicroseconds, kWatchMicroseconds);
  while (true) {
    const int number = sigwaitinfo(&awaited, nullptr);
    if (number == SIGTERM) return std::nullopt;
    if (number == SIGALRM && policy) {
      if (const auto limit = exceeded_limit(measure_group(command), *policy)) {
        return LaunchReport{LaunchReport::Kind::OverLimit, static_cast<int>(*limit)};
      }
    }
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == command) return LaunchReport{LaunchReport::Kind::Ended, status};
    }
  }
}

bool is_own_child(pid_t process) {
  siginfo_t unused{};
  return waitid(P_PID, process, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// Without a policy a descendant can leave the group. But orphans become the launcher's children, so killing
// those until there are none ends them all.
void end_orphans() {
  while (waitpid(-1, nullptr, WNOHANG) >= 0) {
    std::vector<pid_t> killed = all_processes();
    std::erase_if(killed,
                  [](pid_t process) { return !is_own_child(process) || kill(process, SIGKILL) != 0; });
    if (killed.empty()) return;
    for (const pid_t process : killed) waitpid(process, nullptr, 0);
  }
}

void launch(char** arguments) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  const LaunchRequest request = read_request();
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != request.caller) return;
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  close_stray_descriptors();

  std::optional<LaunchReport> report;
  {
    const pid_t launcher = getpid();
    const pid_t command = fork_group();
    if (command == 0) become_command(request, arguments, launcher);
    const GroupTether tether(command);  // In case the launcher itself is killed.
    report = watch(command, request.policy);
    killpg(command, SIGKILL);
  }
  end_orphans();
  if (report) send_report(*report);
}

int fail_to_start(const char* reason) {
  std::fputs(reason, stderr);
  send_report({LaunchReport::Kind::NotStarted, 0});
  return EXIT_FAILURE;
}

}  // namespace
}  // namespace winnow::sandbox

int main(int /*count*/, char** words) {  // NOLINT(bugprone-exception-escape): run() reports a crash.
  try {
    winnow::sandbox::launch(words + 1);
    return EXIT_SUCCESS;
  } catch (const winnow::base::MachineError& error) {
    return winnow::sandbox::fail_to_start(error.what());
  }
}
