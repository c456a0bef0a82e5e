#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>
#include <functional>
#include <string>

#include "base/cancel.hpp"
#include "base/text.hpp"
#include "sandbox/process.hpp"

namespace winnow::sandbox {

inline const base::Installation kInstallation{WINNOW_PYTHON, WINNOW_PACKAGE_DIR};

inline Command shell(const std::string& script) {
  return {.arguments = {"sh", "-c", script}, .timeout_seconds = 300};
}

inline Command python(const std::string& code) {
  return {.arguments = {kInstallation.python, "-c", code}, .timeout_seconds = 300};
}

inline std::vector<base::Path> python_folders() {
  static const std::string lines =
      run(kInstallation, python("import sys; print(sys.prefix, sys.base_prefix, *sys.path[1:], sep='\\n')"))
          .output;
  const std::vector<std::string_view> folders = base::split(base::trim(lines), '\n');
  return {folders.begin(), folders.end()};
}

inline bool has_namespaces() { return run(kInstallation, shell("unshare -Urm true")).succeeded(); }

inline bool eventually(const std::function<bool()>& condition) {
  const auto deadline = base::Deadline::after(120);
  while (!condition() && !deadline.passed()) base::sleep_for(0.01);
  return condition();
}

// The letter for its state in /proc, or 'X' if it is gone.
inline char state_of(pid_t process) {
  const std::string stat = base::try_read_file("/proc/" + std::to_string(process) + "/stat").value_or("");
  return stat.empty() ? 'X' : stat[stat.rfind(')') + 2];
}

inline bool is_dead(pid_t process) { return state_of(process) == 'X' || state_of(process) == 'Z'; }

// Waits for a line with a process id to appear in the file.
inline pid_t pid_from(const base::Path& file) {
  EXPECT_TRUE(eventually([&] { return base::try_read_file(file).value_or("").ends_with('\n'); }));
  return std::stoi(base::try_read_file(file).value_or(""));
}

// A forked process in a session of its own, which exits with what `body` returns.
class Child {
 public:
  explicit Child(const std::function<int()>& body) : pid_(fork()) {
    if (pid_ != 0) return;
    setsid();
    [&]() noexcept { _exit(body()); }();
  }
  Child(const Child&) = delete;
  ~Child() {
    if (!reaped_) end();
  }

  pid_t pid() const { return pid_; }

  // The exit status, or minus the signal.
  int wait() {
    int status = 0;
    reaped_ = waitpid(pid_, &status, 0) == pid_;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }

  void end() {
    kill(pid_, SIGKILL);
    wait();
  }

 private:
  pid_t pid_;
  bool reaped_ = false;
};

inline int sleep_long() { return static_cast<int>(sleep(600)); }

}  // namespace winnow::sandbox
