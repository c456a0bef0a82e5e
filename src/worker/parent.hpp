#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/installation.hpp"
#include "base/json_fwd.hpp"
#include "base/watched_files.hpp"
#include "worker/channel.hpp"

namespace winnow::worker {

// A tool to run the parent under, and so every worker forked from it.
struct Wrapper {
  std::vector<std::string> command;      // Python's own command line is appended.
  std::vector<std::string> environment;  // NAME=VALUE, added to the scrubbed one.
};

// The Python process that has imported PyTorch, and forks workers on request. It reaps a
// worker only when told to, so a worker's id stays safe to signal. When this object or this process ends, it
// kills its workers and removes the workspace. Safe from many threads. Throws MachineError and Cancelled.
class Parent {
 public:
  // Returns at once.
  explicit Parent(const base::Installation& installation, const Wrapper& wrapper = {});
  ~Parent();

  // Waits for the import. Gives `torch` (its version), `extensions` (for the Builder) and `readable` (the
  // folders that Python needs).
  const Json& facts();
  // False once it has ended, or its workspace has been cleared away.
  bool alive();
  // Whether a new one would import other code, as after `pip install`. It does not wait for the import.
  bool outdated();
  // Its workers are then used no more.
  void retire() { retired_ = true; }
  bool retired() const { return retired_; }

  // The new worker talks on `channel`, prints to `output` and leads a process group of its own.
  pid_t fork(int channel, int output);
  // Kills the worker's group, and gives its wait status.
  int reap(pid_t worker);
  // The same without waiting: a process with a CUDA context takes a while to go.
  void discard(pid_t worker) noexcept;

  // Has it import Triton for the workers to come, and does not wait for that.
  void preload_triton();

  // For the workers' folders.
  const base::Path& workspace() const { return workspace_.path(); }

 private:
  Json ask(Json request, const std::vector<int>& descriptors);
  Json receive(double seconds);
  void send_discard(pid_t worker);

  base::WatchedFiles imported_{base::working_folder()};
  const base::WatchedFiles::Moment started_ = base::WatchedFiles::now();
  std::atomic<bool> has_facts_ = false;
  std::atomic<bool> retired_ = false;
  bool has_triton_ = false;
  base::TempDir workspace_{"winnow"};
  std::mutex mutex_;
  std::unique_ptr<Channel> channel_;
  pid_t pid_ = 0;
  std::unique_ptr<Json> facts_;
  int last_request_ = 0;
};

}  // namespace winnow::worker
