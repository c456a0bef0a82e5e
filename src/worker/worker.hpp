#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "sandbox/group.hpp"
#include "worker/parent.hpp"

namespace winnow::worker {

// Why a worker gave no answer. It has been killed by then.
struct Lost {
  // FromOutside is SIGKILL, as the kernel sends it when the machine runs out of memory.
  enum class How { Ended, FromOutside, TimedOut, Garbled, OverLimit };
  How how = How::Ended;
  std::string description;  // "was ended by signal SIGSEGV (Segmentation fault)"
  // It ended as a process does that is refused memory, a thread or room in a mapped file.
  bool doubtful = false;
};

struct Reply {
  Json body;      // An object, and as untrusted as the worker.
  Json measured;  // From the native timer: a list with a record for each call.
  std::vector<base::UniqueFd> descriptors;
};

// Runs ten times a second while an answer is awaited. It may move the deadline.
using Interlude = std::function<void()>;

// One forked worker and all its descendants, which end with this object. One thread at a time may use it.
// Throws MachineError and Cancelled, and is lost from then on.
class Worker {
 public:
  explicit Worker(std::shared_ptr<Parent> parent);

  // Asking and waiting are apart, for workers that must run at the same time. At the deadline, the first is
  // lost.
  std::optional<Lost> post(const Json& request, const base::Deadline& deadline,
                           const std::vector<int>& descriptors);
  static std::pair<std::size_t, base::Result<Reply, Lost>> first_reply(std::span<Worker* const> workers,
                                                                       const base::Deadline& deadline,
                                                                       const Interlude& interlude = {});

  // False once it is lost, has died between requests, or its parent is retired.
  bool usable() const;
  // While paused, it can neither touch shared memory nor take a core from another. post() resumes it.
  void pause();
  void resume();
  // From now on, it is killed if it exceeds the policy's memory or processes.
  void watch(sandbox::Policy policy) { policy_ = std::move(policy); }

  // The start and the end of what it has printed.
  std::string output();
  const base::Path& scratch() const { return scratch_; }
  // Written by the judge, and read-only in the sandbox.
  const base::Path& inbox() const { return inbox_; }
  pid_t id() const { return process_.id; }

 private:
  // Ends it when an exception leaves its answer unread, which would be taken for that of the next request.
  void abandon();
  static std::pair<std::size_t, base::Result<Reply, Lost>> wait_for_any(std::span<Worker* const> workers,
                                                                        const base::Deadline& deadline,
                                                                        const Interlude& interlude);
  // Nothing while it is still at work.
  std::optional<base::Result<Reply, Lost>> take_reply(bool has_exited);
  std::optional<Lost> enforce_limits();
  Lost lose(const ChannelFault& fault);
  Lost kill_for(Lost::How how, std::string description);
  int reap();
  void read_output();

  // Has the parent end it, also when the constructor fails.
  struct Forked {
    Parent& parent;
    pid_t id = 0;  // 0 once it is reaped.
    ~Forked() {
      if (id != 0) parent.discard(id);
    }
  };

  std::shared_ptr<Parent> parent_;
  base::TempDir folder_;
  base::Path scratch_;
  base::Path inbox_;
  std::optional<Channel> channel_;
  base::UniqueFd output_pipe_;
  std::string output_head_;
  std::string output_tail_;
  bool output_cut_ = false;
  Forked process_{*parent_};
  base::UniqueFd exit_notice_;
  std::optional<sandbox::GroupTether> tether_;
  std::optional<sandbox::Policy> policy_;
  std::optional<Lost> lost_;
  bool paused_ = false;
  std::string request_name_;  // These two are for the trace.
  base::Stopwatch since_request_;
};

}  // namespace winnow::worker
