#pragma once

#include <deque>
#include <functional>

#include "device/specs.hpp"
#include "worker/worker.hpp"

namespace winnow::judge {

// The workers that play one part: a single one, or one for each rank. Ranks wait for each other inside a
// request, so all of them get every request, and the judge sees one answer. One thread at a time may use it.
class RankGroup {
 public:
  RankGroup(const std::shared_ptr<worker::Parent>& parent, const device::Specs& device);

  std::size_t size() const { return members_.size(); }
  worker::Worker& operator[](std::size_t rank) { return members_[rank].worker; }
  const worker::Worker& first() const { return members_.front().worker; }

  struct Outcome {
    std::size_t rank = 0;  // Whose loss, fault or wish for a build it is.
    base::Result<worker::Reply, worker::Lost> reply;
  };

  // Starts each worker on its device with its request, and joins several in a process group.
  Outcome start(const std::function<Json(std::size_t rank)>& request_for, const base::Deadline& deadline);

  // These only queue a request. Of the descriptors, if there are any, each rank gets one.
  void tell_all(const Json& request, const std::vector<int>& descriptors = {});
  void tell(std::size_t rank, Json request, std::vector<int> descriptors = {});
  // Sends what is queued, and gives the merged answer. It returns early if a rank asks for a build: tell that
  // rank the result, and call this again.
  Outcome finish(const base::Deadline& deadline, const worker::Interlude& interlude = {});

  void pause();
  void resume();
  // False once a worker is lost, or the ranks are out of step.
  bool usable() const;
  // "on rank 1, ", or nothing for a single worker.
  std::string on_rank(std::size_t rank) const;

 private:
  struct Member {
    explicit Member(std::shared_ptr<worker::Parent> parent) : worker(std::move(parent)) {}
    worker::Worker worker;
    std::optional<Json> queued;
    std::vector<int> descriptors;
    bool busy = false;
    std::optional<worker::Reply> answer;
  };

  std::optional<Outcome> send_queued(const base::Deadline& deadline);
  std::optional<Outcome> next_answer(const base::Deadline& deadline, const worker::Interlude& interlude = {});
  Outcome settle(Outcome first_failure);
  Outcome join(int port, const base::Deadline& deadline);

  const device::Specs& device_;
  std::deque<Member> members_;
  bool out_of_step_ = false;
};

// Whether two of its ranks are on one GPU.
bool ranks_share_a_gpu(const device::Specs& device);

}  // namespace winnow::judge
