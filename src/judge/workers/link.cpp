#include "judge/workers/link.hpp"

#include <fcntl.h>

#include <numeric>

#include "sandbox/group.hpp"

namespace winnow::judge {
namespace {

std::map<std::string, std::string> variables_but_path() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals > 0 && equals != std::string_view::npos && !text.starts_with("PATH="))
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

}  // namespace

std::string WorkerLink::place_of(std::size_t rank) const {
  return size() > 1 ? fmt::format("on rank {}, ", rank) : "";
}

std::vector<int> WorkerLink::process_ids() const {
  std::vector<int> ids(size());
  for (std::size_t rank = 0; rank < size(); ++rank) ids[rank] = process(rank).id;
  return ids;
}

WorkerLink::CoreTimes WorkerLink::core_times() const {
  CoreTimes all;
  for (std::size_t rank = 0; rank < size(); ++rank) {
    for (const auto& [thread, times] : sandbox::thread_times(process(rank).id)) {
      if (rank == 0) all.running[thread] = times.running;
      all.waiting += times.waiting;
    }
  }
  all.judge_waiting = sandbox::own_thread_times().waiting;
  return all;
}

Trouble malformed(std::size_t rank, const base::FieldError& error) {
  return {rank, worker::Lost{worker::Lost::How::Garbled,
                             fmt::format("sent the judge a malformed answer: {}", error.what())}};
}

Answers finish_giving_way(WorkerLink& link, device::DeviceLock& use, base::Deadline& deadline,
                          const std::stop_token& recall) {
  return link.finish(deadline, [&] {
    const double left = deadline.seconds_left();
    if (!use.give_way([&] { link.pause(); }, recall)) return;
    link.resume();
    deadline = base::Deadline::after(left);
  });
}

base::Result<protocol::Started, Trouble> start(
    WorkerLink& link, const device::Specs& device, const base::Deadline& deadline,
    const std::function<void(std::size_t, protocol::Placement)>& tell_role) {
  const auto start_ranks = [&](std::size_t from, std::size_t to) {
    for (std::size_t rank = from; rank < to; ++rank) {
      const device::DeviceId id = rank == 0 ? device.id : device.ranks[rank].id;
      tell_role(rank, {id.name(), link.process(rank).scratch, rank == 0 && link.size() > 1});
    }
    return read_replies<protocol::Started>(link.finish(deadline, {}));
  };
  // The first makes the network that the others enter.
  auto first = start_ranks(0, 1);
  if (!first || link.size() == 1) return first;
  if (auto others = start_ranks(1, link.size()); !others) return others;
  protocol::JoinRanks join{{std::vector<int>(link.size())},
                           static_cast<int>(link.size()),
                           first->port.value_or(0),
                           ranks_share_a_gpu(device)};
  std::iota(join.rank.each.begin(), join.rank.each.end(), 0);
  if (const auto joined = ask(link, join, deadline); !joined) return joined.error();
  return first;
}

base::Result<protocol::Started, Trouble> start_trusted(WorkerLink& link, const device::Specs& device,
                                                       const base::Deadline& deadline,
                                                       const std::shared_ptr<base::WatchedFiles>& files) {
  link.note_reads(files);
  // A folder that this user may not enter is only inherited.
  const base::UniqueFd folder(open((files->working_folder() / ".").c_str(), O_PATH | O_CLOEXEC));
  if (!folder && errno != EACCES) base::throw_errno("the working folder " + files->working_folder().string());
  return start(link, device, deadline, [&](std::size_t rank, protocol::Placement placement) {
    tell(link, rank, protocol::StartTrusted{std::move(placement), variables_but_path()},
         folder ? std::vector{folder.get()} : std::vector<int>{});
  });
}

sandbox::Policy watch_under(WorkerLink& link, std::size_t rank, sandbox::Policy policy) {
  policy.scratch = link.process(rank).scratch;
  policy.readable.push_back(link.process(rank).inbox);
  policy.loopback = link.size() > 1;
  policy.first_rank = rank > 0 ? link.process(0).id : 0;
  link.watch(rank, policy);
  return policy;
}

bool ranks_share_a_gpu(const device::Specs& device) {
  return device.id.is_cuda() && std::ranges::count(device.ranks, device.id, &device::Rank::id) > 1;
}

}  // namespace winnow::judge
