#include "worker/worker.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "base/cancel.hpp"
#include "base/errors.hpp"
#include "base/trace.hpp"

namespace winnow::worker {
namespace {

constexpr std::size_t kKeptOutputBytes = 2000;  // At each end.
constexpr double kWatchSeconds = 0.1;

std::string describe_status(int status) {
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const int number = WTERMSIG(status);
  const char* name = sigabbrev_np(number);
  return fmt::format("was ended by signal SIG{} ({})", name != nullptr ? name : "RT", strsignal(number));
}

// OpenMP exits if it gets no thread, an exception that nothing catches aborts, and a mapped file on a full
// disk gives SIGBUS. A stray pointer gives none of these.
bool is_doubtful(int status) {
  return WIFEXITED(status) || WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGABRT ||
         WTERMSIG(status) == SIGBUS;
}

}  // namespace

Worker::Worker(std::shared_ptr<Parent> parent)
    : parent_(std::move(parent)),
      folder_("worker", parent_->workspace()),
      scratch_(folder_.path() / "scratch"),
      inbox_(folder_.path() / "inbox") {
  std::filesystem::create_directory(scratch_);
  std::filesystem::create_directory(inbox_);
  auto [ours, theirs] = socket_pair();
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) base::throw_errno("pipe");
  output_pipe_.reset(ends[0]);
  const base::UniqueFd write_end(ends[1]);
  fcntl(output_pipe_.get(), F_SETFL, O_NONBLOCK);
  process_.id = parent_->fork(theirs.get(), write_end.get());
  channel_.emplace(std::move(ours));
  // The socket alone would not show a death while a descendant holds it open. Old kernels have only that.
  exit_notice_.reset(static_cast<int>(syscall(SYS_pidfd_open, id(), 0)));
  tether_.emplace(id());
}

bool Worker::usable() const {
  pollfd watched{channel_->descriptor(), POLLRDHUP, 0};
  return !lost_ && !parent_->retired() && poll(&watched, 1, 0) <= 0;
}

void Worker::pause() {
  if (!lost_ && !std::exchange(paused_, true)) killpg(id(), SIGSTOP);
}

void Worker::resume() {
  if (!lost_ && std::exchange(paused_, false)) killpg(id(), SIGCONT);
}

void Worker::abandon() {
  lost_ = Lost{Lost::How::FromOutside, "was interrupted", true};
  tether_.reset();
}

std::optional<Lost> Worker::post(const Json& request, const base::Deadline& deadline,
                                 const std::vector<int>& descriptors) {
  if (lost_) return lost_;
  request_name_ = request.value("op", "extension");
  since_request_ = {};
  resume();
  const base::OnUnwind guard([&] { abandon(); });
  const auto fault = channel_->send(base::dump_json(request), descriptors, deadline);
  return fault ? std::optional(lose(*fault)) : std::nullopt;
}

std::pair<std::size_t, base::Result<Reply, Lost>> Worker::first_reply(std::span<Worker* const> workers,
                                                                      const base::Deadline& deadline,
                                                                      const Interlude& interlude) {
  const base::OnUnwind guard([&] { std::ranges::for_each(workers, &Worker::abandon); });
  auto first = wait_for_any(workers, deadline, interlude);
  const Worker& worker = *workers[first.first];
  if (base::tracing())
    base::trace(fmt::format("worker {} {}", worker.id(), worker.request_name_),
                worker.since_request_.seconds());
  return first;
}

std::pair<std::size_t, base::Result<Reply, Lost>> Worker::wait_for_any(std::span<Worker* const> workers,
                                                                       const base::Deadline& deadline,
                                                                       const Interlude& interlude) {
  auto next_look = base::Deadline::after(kWatchSeconds);
  while (true) {
    std::vector<pollfd> watched;
    for (const Worker* worker : workers) {
      for (const int fd :
           {worker->channel_->descriptor(), worker->output_pipe_.get(), worker->exit_notice_.get()})
        watched.push_back({fd, POLLIN, 0});
    }
    base::poll_until(watched, deadline.seconds_left() < next_look.seconds_left() ? deadline : next_look);
    for (std::size_t i = 0; i < workers.size(); ++i) {
      if (watched[3 * i + 1].revents != 0) workers[i]->read_output();
      if (auto reply = workers[i]->take_reply(watched[3 * i + 2].revents != 0)) return {i, std::move(*reply)};
    }
    if (deadline.passed()) return {0, workers.front()->lose({Broken::TimedOut})};
    if (!next_look.passed()) continue;
    next_look = base::Deadline::after(kWatchSeconds);
    for (std::size_t i = 0; i < workers.size(); ++i) {
      if (auto lost = workers[i]->enforce_limits()) return {i, *lost};
    }
    if (interlude) interlude();
  }
}

std::optional<base::Result<Reply, Lost>> Worker::take_reply(bool has_exited) {
  if (lost_) return *lost_;
  auto message = channel_->try_receive();
  if (!message) return lose(message.error());
  if (!message->has_value()) {
    if (has_exited) return lose({Broken::Closed});
    return std::nullopt;
  }
  auto parsed = base::parse_json((*message)->payload);
  if (!parsed || !parsed->contains("body") || !(*parsed)["body"].is_object()) {
    return lose({Broken::Garbled, "a message that is not an answer"});
  }
  Json measured = std::move((*parsed)["measured"]);
  return Reply{std::move((*parsed)["body"]), std::move(measured), std::move((*message)->descriptors)};
}

std::optional<Lost> Worker::enforce_limits() {
  const auto limit = policy_ ? sandbox::exceeded_limit(sandbox::measure_group(id()), *policy_) : std::nullopt;
  if (!limit) return std::nullopt;
  const Lost lost =
      kill_for(Lost::How::OverLimit, "was ended because " + sandbox::describe(*limit, *policy_));
  if (*limit == sandbox::Limit::Room) throw base::MachineError("a worker " + lost.description);
  return lost;
}

Lost Worker::lose(const ChannelFault& fault) {
  if (fault.how == Broken::TimedOut) return kill_for(Lost::How::TimedOut, "did not finish in time");
  if (fault.how == Broken::Garbled) return kill_for(Lost::How::Garbled, "sent the judge " + fault.reason);
  if (fault.how == Broken::Failed) throw base::MachineError("cannot talk to a worker: " + fault.reason);
  const int status = reap();
  const bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
  lost_ =
      Lost{killed ? Lost::How::FromOutside : Lost::How::Ended, describe_status(status), is_doubtful(status)};
  return *lost_;
}

Lost Worker::kill_for(Lost::How how, std::string description) {
  reap();  // Waits, so that a kernel of its own no longer holds the GPU.
  lost_ = Lost{how, std::move(description)};
  return *lost_;
}

int Worker::reap() { return parent_->reap(std::exchange(process_.id, 0)); }

void Worker::read_output() {
  std::array<char, 1 << 16> chunk;
  const ssize_t count = read(output_pipe_.get(), chunk.data(), chunk.size());
  if (count == 0) output_pipe_.reset();
  if (count <= 0) return;
  const std::string_view text(chunk.data(), count);
  const std::size_t room = std::min(text.size(), kKeptOutputBytes - output_head_.size());
  output_head_ += text.substr(0, room);
  output_tail_ += text.substr(room);
  if (output_tail_.size() > kKeptOutputBytes) {
    output_tail_.erase(0, output_tail_.size() - kKeptOutputBytes);
    output_cut_ = true;
  }
}

std::string Worker::output() {
  if (output_pipe_) read_output();
  return output_head_ + (output_cut_ ? "\n[...]\n" : "") + output_tail_;
}

}  // namespace winnow::worker
