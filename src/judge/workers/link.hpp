// Sends the requests of protocol.hpp, and reads their replies.
#pragma once

#include <variant>

#include "base/json_fields.hpp"
#include "base/watched_files.hpp"
#include "device/lock.hpp"
#include "judge/workers/protocol.hpp"

namespace winnow::judge {

// A sandboxed worker waits for an extension. Tell its rank the result, and wait again.
struct BuildWish {
  Json request;
};

// What a rank gave in place of a reply.
struct Trouble {
  std::size_t rank = 0;
  std::variant<worker::Lost, Fault, BuildWish> what;
};

using Answers = base::Result<std::vector<worker::Reply>, Trouble>;

// The workers that play one part: a single one, or one for each rank. Ranks wait for each other inside a
// request, so all of them get it before any answer is awaited. One thread at a time may use it.
class WorkerLink {
 public:
  struct Process {
    pid_t id = 0;
    base::Path scratch;
    base::Path inbox;  // Written by the judge, and read-only in the sandbox.
  };

  virtual ~WorkerLink() = default;
  virtual std::size_t size() const = 0;
  virtual Process process(std::size_t rank) const = 0;
  // The start and the end of what it has printed.
  virtual std::string output(std::size_t rank) = 0;
  // From now on, it is killed if it exceeds the policy's memory or processes.
  virtual void watch(std::size_t rank, const sandbox::Policy& policy) = 0;

  // From now on, the files that the workers say they have read go there. Only for trusted ones.
  virtual void note_reads(const std::shared_ptr<base::WatchedFiles>& /*files*/) {}

  // Only queues the message.
  virtual void tell(std::size_t rank, Json message, std::vector<int> descriptors) = 0;
  // Sends what is queued, and gives the answers in the order of the ranks.
  virtual Answers finish(const base::Deadline& deadline, const worker::Interlude& interlude) = 0;

  // While paused, they can neither touch shared memory nor take a core. finish() resumes them.
  virtual void pause() = 0;
  virtual void resume() = 0;
  // False once a worker is lost or can do nothing more, or the ranks are out of step.
  virtual bool usable() const = 0;

  // The judge's own clock, in microseconds, which the times that workers report must bear out.
  virtual double now_us() const { return age_.seconds() * 1e6; }

  // The scheduler's totals, in seconds.
  struct CoreTimes {
    std::map<pid_t, double> running;  // Each thread of the first worker.
    double waiting = 0;               // For a core, over all the workers' threads.
    double judge_waiting = 0;         // The same, for the calling thread.
  };
  virtual CoreTimes core_times() const;

  // "on rank 1, ", or nothing for a single worker.
  std::string place_of(std::size_t rank) const;
  std::vector<int> process_ids() const;

 private:
  base::Stopwatch age_;
};

// A reply of the wrong form counts as the loss of its worker.
Trouble malformed(std::size_t rank, const base::FieldError& error);

// Leaves that rank's own value first in every PerRank.
template <typename T>
void choose_rank(T& value, std::size_t rank) {
  if constexpr (requires { value.json_value(); }) {
    value.each.front() = value.each.at(rank);
  } else if constexpr (base::IsOptional<T>) {
    if (value) choose_rank(*value, rank);
  } else if constexpr (base::HasFields<T>) {
    value.each_field([&](std::string_view /*name*/, auto&& member) { choose_rank(member, rank); });
  } else if constexpr (requires { requires base::HasFields<typename T::value_type>; }) {
    for (auto& item : value) choose_rank(item, rank);
  }
}

template <typename Request>
void tell(WorkerLink& link, std::size_t rank, Request request, std::vector<int> descriptors = {}) {
  if (rank > 0) choose_rank(request, rank);
  Json message = base::json_of(request);
  message["op"] = Request::kName;
  link.tell(rank, std::move(message), std::move(descriptors));
}

template <typename Reply>
base::Result<Reply, Trouble> read_replies(Answers answers) {
  if (!answers) return answers.error();
  std::optional<Reply> all;
  for (int rank = 0; rank < std::ssize(*answers); ++rank) {
    Reply one;
    try {
      base::read_json((*answers)[rank].body, one, {base::Reading::Message, "the reply"});
      if constexpr (requires { &Reply::take_native_parts; }) one.take_native_parts((*answers)[rank]);
    } catch (const base::FieldError& error) {
      return malformed(rank, error);
    }
    if constexpr (requires { &Reply::mark_with_rank; }) {
      if (answers->size() > 1) one.mark_with_rank(rank);
    }
    if (!all) {
      all = std::move(one);
    } else if constexpr (requires { one.merging(); }) {
      merge_rank(*all, one, rank);
    } else {
      throw base::MachineError("this follows one process, not several ranks");
    }
  }
  return std::move(all.value());
}

// Asks every rank, and merges their replies. `wait` calls finish(). Of the descriptors, if there are any,
// each rank gets one.
template <typename Request>
base::Result<typename Request::Reply, Trouble> ask(WorkerLink& link, const Request& request,
                                                   const std::function<Answers()>& wait,
                                                   const std::vector<int>& descriptors = {}) {
  for (std::size_t rank = 0; rank < link.size(); ++rank)
    tell(link, rank, request, descriptors.empty() ? descriptors : std::vector{descriptors.at(rank)});
  return read_replies<typename Request::Reply>(wait());
}

template <typename Request>
auto ask(WorkerLink& link, const Request& request, const base::Deadline& deadline,
         const std::vector<int>& descriptors = {}) {
  return ask(
      link, request, [&] { return link.finish(deadline, {}); }, descriptors);
}

// finish(), but the workers are stopped while others are measured. That time is added to the deadline.
// `recall` is as for DeviceLock::give_way.
Answers finish_giving_way(WorkerLink& link, device::DeviceLock& use, base::Deadline& deadline,
                          const std::stop_token& recall = {});

// Gives each worker its role on its device, and joins several in a process group. `tell_role` queues a rank's
// first request.
base::Result<protocol::Started, Trouble> start(
    WorkerLink& link, const device::Specs& device, const base::Deadline& deadline,
    const std::function<void(std::size_t rank, protocol::Placement)>& tell_role);

// For a worker that runs only the problem, which is the user's own code. It gets this process's variables,
// and works in the folder of `files`, which are then told what it reads.
base::Result<protocol::Started, Trouble> start_trusted(WorkerLink& link, const device::Specs& device,
                                                       const base::Deadline& deadline,
                                                       const std::shared_ptr<base::WatchedFiles>& files);

// Completes the policy with that rank's folders and network, and holds the rank to its limits from now on.
sandbox::Policy watch_under(WorkerLink& link, std::size_t rank, sandbox::Policy policy);

bool ranks_share_a_gpu(const device::Specs& device);

}  // namespace winnow::judge
