#include "judge/workers/rank_group.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "judge/workers/rank_messages.hpp"

namespace winnow::judge {
namespace {

// For the others to fail in the same way, once one rank has. Else they are waiting for it, and will for ever.
constexpr double kSecondsToFailAlike = 3;

bool has_failed(const RankGroup::Outcome& outcome) {
  return !outcome.reply || outcome.reply->body.contains("fault");
}

}  // namespace

bool ranks_share_a_gpu(const device::Specs& device) {
  const auto is_first = [&](const auto& rank) { return rank.id == device.id; };
  return device.id.is_cuda() && std::count_if(device.ranks.begin(), device.ranks.end(), is_first) > 1;
}

RankGroup::RankGroup(const std::shared_ptr<worker::Parent>& parent, const device::Specs& device)
    : device_(device) {
  while (members_.size() < std::max<std::size_t>(device.ranks.size(), 1)) members_.emplace_back(parent);
}

RankGroup::Outcome RankGroup::start(const std::function<Json(std::size_t)>& request_for,
                                    const base::Deadline& deadline) {
  const auto queue = [&](std::size_t rank) {
    Json request = request_for(rank);
    request["device"] = (rank == 0 ? device_.id : device_.ranks[rank].id).name();
    request["scratch"] = members_[rank].worker.scratch();
    request["listen"] = rank == 0 && size() > 1;
    tell(rank, std::move(request));
  };
  // The first makes the network that the others enter.
  queue(0);
  Outcome first = finish(deadline);
  if (has_failed(first) || size() == 1) return first;
  for (std::size_t rank = 1; rank < size(); ++rank) queue(rank);
  if (Outcome others = finish(deadline); has_failed(others)) return others;
  Outcome joined = join(first.reply->body.at("port"), deadline);
  return has_failed(joined) ? std::move(joined) : std::move(first);
}

RankGroup::Outcome RankGroup::join(int port, const base::Deadline& deadline) {
  for (std::size_t rank = 0; rank < size(); ++rank) {
    tell(rank, {{"module", "ranks"},
                {"rank", rank},
                {"size", size()},
                {"port", port},
                {Code::SharedGpu, ranks_share_a_gpu(device_)}});
  }
  return finish(deadline);
}

void RankGroup::tell_all(const Json& request, const std::vector<int>& descriptors) {
  for (std::size_t rank = 0; rank < size(); ++rank) {
    tell(rank, size() == 1 ? request : request_for_rank(request, rank),
         descriptors.empty() ? descriptors : std::vector{descriptors.at(rank)});
  }
}

void RankGroup::tell(std::size_t rank, Json request, std::vector<int> descriptors) {
  members_[rank].queued = std::move(request);
  members_[rank].descriptors = std::move(descriptors);
}

std::optional<RankGroup::Outcome> RankGroup::send_queued(const base::Deadline& deadline) {
  for (std::size_t rank = 0; rank < size(); ++rank) {
    Member& member = members_[rank];
    member.worker.resume();  // Also one that has answered: its threads may still have data to send.
    if (!member.queued) continue;
    const auto lost = member.worker.post(*member.queued, deadline, member.descriptors);
    member.queued.reset();
    member.answer.reset();
    member.busy = !lost;
    if (lost) return Outcome{rank, *lost};
  }
  return std::nullopt;
}

std::optional<RankGroup::Outcome> RankGroup::next_answer(const base::Deadline& deadline,
                                                         const worker::Interlude& interlude) {
  std::vector<std::size_t> ranks;
  std::vector<worker::Worker*> workers;
  for (std::size_t rank = 0; rank < size(); ++rank) {
    if (!members_[rank].busy) continue;
    ranks.push_back(rank);
    workers.push_back(&members_[rank].worker);
  }
  if (workers.empty()) return std::nullopt;
  auto [index, reply] = worker::Worker::first_reply(workers, deadline, interlude);
  members_[ranks[index]].busy = false;
  return Outcome{ranks[index], std::move(reply)};
}

RankGroup::Outcome RankGroup::finish(const base::Deadline& deadline, const worker::Interlude& interlude) {
  if (auto lost = send_queued(deadline)) return settle(std::move(*lost));
  while (auto outcome = next_answer(deadline, interlude)) {
    if (has_failed(*outcome)) return settle(std::move(*outcome));
    if (outcome->reply->body.contains("build")) return std::move(*outcome);
    members_[outcome->rank].answer = std::move(*outcome->reply);
  }
  std::vector<worker::Reply> answers;
  for (Member& member : members_) {
    if (member.answer) answers.push_back(std::move(*member.answer));
    member.answer.reset();
  }
  return {0, merge_answers(std::move(answers))};
}

RankGroup::Outcome RankGroup::settle(Outcome first_failure) {
  const auto grace = base::Deadline::after(first_failure.reply ? kSecondsToFailAlike : 0);
  std::size_t failures = 1;
  while (auto other = next_answer(grace)) {
    failures += has_failed(*other) ? 1 : 0;
    // A rank that dies makes the others' collectives fail, and they may say so before its death is seen.
    const bool died = !other->reply && other->reply.error().how != worker::Lost::How::TimedOut;
    if (died && first_failure.reply) first_failure = std::move(*other);
  }
  out_of_step_ = out_of_step_ || failures < size();
  return first_failure;
}

void RankGroup::pause() {
  for (Member& member : members_) member.worker.pause();
}

void RankGroup::resume() {
  for (Member& member : members_) member.worker.resume();
}

bool RankGroup::usable() const {
  return !out_of_step_ && std::all_of(members_.begin(), members_.end(),
                                      [](const Member& member) { return member.worker.usable(); });
}

std::string RankGroup::on_rank(std::size_t rank) const {
  return size() > 1 ? fmt::format("on rank {}, ", rank) : "";
}

}  // namespace winnow::judge
