#include "worker/worker.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/cancel.hpp"
#include "base/errors.hpp"

namespace winnow::worker {
namespace {

constexpr std::size_t kKeptOutputBytes = 2000;  // At each end.
constexpr double kWatchSeconds = 0.1;

// With WINNOW_TRACE set, each request is logged with when it began and how long it took.
class RequestTrace {
 public:
  RequestTrace(pid_t worker, const Json& request) : worker_(worker), request_(request) {}
  RequestTrace(const RequestTrace&) = delete;
  ~RequestTrace() {
    static const bool enabled = base::environment_variable("WINNOW_TRACE").has_value();
    if (!enabled) return;
    const auto name = request_.find(request_.contains("op") ? "op" : "role");
    const auto* text = name != request_.end() ? name->get_ptr<const std::string*>() : nullptr;
    std::fprintf(stderr, "winnow: %.4f worker %d %s %.2f ms\n", since_start.seconds() - watch_.seconds(),
                 worker_, text != nullptr ? text->c_str() : "extension", watch_.seconds() * 1e3);
  }

 private:
  static inline const base::Stopwatch since_start;
  pid_t worker_;
  const Json& request_;
  base::Stopwatch watch_;
};

std::string describe_status(int status) {
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const int number = WTERMSIG(status);
  const char* name = sigabbrev_np(number);
  return fmt::format("was ended by signal SIG{} ({})", name != nullptr ? name : "RT", strsignal(number));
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
  pid_ = parent_->fork(theirs.get(), write_end.get());
  channel_.emplace(std::move(ours));
  // The socket alone would not show a death while a descendant holds it open. Old kernels have only that.
  exit_notice_.reset(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
  tether_.emplace(pid_);
}

Worker::~Worker() {
  tether_.reset();
  if (pid_ != 0) parent_->discard(pid_);
}

bool Worker::usable() const {
  pollfd watched{channel_->descriptor(), POLLRDHUP, 0};
  return !lost_ && poll(&watched, 1, 0) == 0;
}

void Worker::pause() {
  if (!lost_ && !std::exchange(paused_, true)) killpg(pid_, SIGSTOP);
}

base::Result<Reply, Lost> Worker::ask(const Json& request, const base::Deadline& deadline,
                                      const std::vector<int>& descriptors) {
  if (lost_) return *lost_;
  const RequestTrace trace(pid_, request);
  try {
    return exchange(request, deadline, descriptors);
  } catch (const base::Cancelled&) {
    // Nobody wants the answer, and it would be taken for that of the next request.
    lost_ = Lost{Lost::How::Ended, "was interrupted"};
    tether_.reset();
    throw;
  }
}

base::Result<Reply, Lost> Worker::exchange(const Json& request, const base::Deadline& deadline,
                                           const std::vector<int>& descriptors) {
  if (std::exchange(paused_, false)) killpg(pid_, SIGCONT);
  if (const auto fault = channel_->send(base::dump_json(request), descriptors, deadline)) return lose(*fault);
  auto message = wait_for_message(deadline);
  if (!message) return message.error();

  auto parsed = base::parse_json(message->payload);
  if (!parsed || !parsed->contains("body") || !(*parsed)["body"].is_object()) {
    return lose({Broken::Garbled, "a message that is not an answer"});
  }
  Json measured = std::move((*parsed)["measured"]);
  return Reply{std::move((*parsed)["body"]), std::move(measured), std::move(message->descriptors)};
}

base::Result<Message, Lost> Worker::wait_for_message(const base::Deadline& deadline) {
  auto next_look = base::Deadline::after(kWatchSeconds);
  while (true) {
    std::array<pollfd, 3> watched{{{channel_->descriptor(), POLLIN, 0},
                                   {output_pipe_.get(), POLLIN, 0},
                                   {exit_notice_.get(), POLLIN, 0}}};
    base::poll_until(watched, deadline.seconds_left() < next_look.seconds_left() ? deadline : next_look);
    if (watched[1].revents != 0) read_output();
    auto message = channel_->try_receive();
    if (!message) return lose(message.error());
    if (message->has_value()) return std::move(**message);
    if (watched[2].revents != 0) return lose({Broken::Closed});
    if (deadline.passed()) return lose({Broken::TimedOut});
    if (!next_look.passed()) continue;
    next_look = base::Deadline::after(kWatchSeconds);
    if (const auto limit =
            policy_ ? sandbox::exceeded_limit(sandbox::measure_group(pid_), *policy_) : std::nullopt) {
      return kill_for(Lost::How::OverLimit, "was ended because " + sandbox::describe(*limit, *policy_));
    }
  }
}

Lost Worker::lose(const ChannelFault& fault) {
  if (fault.how == Broken::TimedOut) return kill_for(Lost::How::TimedOut, "did not finish in time");
  if (fault.how == Broken::Garbled) return kill_for(Lost::How::Garbled, "sent the judge " + fault.reason);
  const int status = parent_->reap(std::exchange(pid_, 0));
  const bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
  lost_ = Lost{killed ? Lost::How::FromOutside : Lost::How::Ended, describe_status(status)};
  return *lost_;
}

Lost Worker::kill_for(Lost::How how, std::string description) {
  parent_->reap(std::exchange(pid_, 0));  // Waits, so that a kernel of its own no longer holds the GPU.
  lost_ = Lost{how, std::move(description)};
  return *lost_;
}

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
