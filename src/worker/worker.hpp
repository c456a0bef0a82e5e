#pragma once

#include <memory>
#include <optional>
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
};

struct Reply {
  Json body;      // An object, and as untrusted as the worker.
  Json measured;  // From the native timer, if the request was a call.
  std::vector<base::UniqueFd> descriptors;
};

// One forked worker and all its descendants, which end with this object. One thread at a time may use it.
class Worker {
 public:
  explicit Worker(std::shared_ptr<Parent> parent);
  ~Worker();

  base::Result<Reply, Lost> ask(const Json& request, const base::Deadline& deadline,
                                const std::vector<int>& descriptors = {});

  // False once it is lost, or has died between requests.
  bool usable() const;
  // While paused, it can neither touch shared memory nor take a core from another. ask() resumes it.
  void pause();
  // From now on, ask() kills it if it exceeds the policy's memory or processes.
  void watch(sandbox::Policy policy) { policy_ = std::move(policy); }

  // The start and the end of what it has printed.
  std::string output();
  const base::Path& scratch() const { return scratch_; }
  // Written by the judge, and read-only in the sandbox.
  const base::Path& inbox() const { return inbox_; }
  Parent& parent() const { return *parent_; }

 private:
  base::Result<Reply, Lost> exchange(const Json& request, const base::Deadline& deadline,
                                     const std::vector<int>& descriptors);
  base::Result<Message, Lost> wait_for_message(const base::Deadline& deadline);
  Lost lose(const ChannelFault& fault);
  Lost kill_for(Lost::How how, std::string description);
  void read_output();

  std::shared_ptr<Parent> parent_;
  base::TempDir folder_;
  base::Path scratch_;
  base::Path inbox_;
  std::optional<Channel> channel_;
  base::UniqueFd output_pipe_;
  std::string output_head_;
  std::string output_tail_;
  bool output_cut_ = false;
  pid_t pid_ = 0;
  base::UniqueFd exit_notice_;
  std::optional<sandbox::GroupTether> tether_;
  std::optional<sandbox::Policy> policy_;
  std::optional<Lost> lost_;
  bool paused_ = false;
};

}  // namespace winnow::worker
