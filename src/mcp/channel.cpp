#include "mcp/channel.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "base/cancel.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/json.hpp"

namespace winnow::mcp {

bool Channel::read_more() {
  buffer_.erase(0, start_);
  searched_ -= std::exchange(start_, 0);
  std::array<char, 1 << 16> bytes{};
  while (true) {
    std::array watched{pollfd{input_, POLLIN, 0}};
    base::poll_until(watched, base::Deadline::never());
    const ssize_t count = ::read(input_, bytes.data(), bytes.size());
    if (count > 0) buffer_.append(bytes.data(), count);
    if (count >= 0 || (errno != EINTR && errno != EAGAIN)) return count > 0;
  }
}

std::optional<Channel::Line> Channel::receive() {
  while (true) {
    const std::size_t end = buffer_.find('\n', searched_);
    if (end != std::string::npos) {
      Line line{buffer_.substr(start_, end - start_)};
      searched_ = start_ = end + 1;
      if (!std::exchange(skipping_, false)) return line;
      continue;
    }
    searched_ = buffer_.size();
    if (skipping_ || buffer_.size() - start_ > base::kMaxJsonBytes) {
      start_ = searched_;
      if (!std::exchange(skipping_, true)) return Line{"", true};
    }
    if (read_more()) continue;
    if (buffer_.empty()) return std::nullopt;
    buffer_ += '\n';
  }
}

void Channel::send(const Json& message) {
  const std::string line = base::dump_json(message) + '\n';
  const std::scoped_lock lock(sending_);
  try {
    base::write_all(output_, line);
  } catch (const base::MachineError&) {
    return;  // Its input ends too, which ends the server.
  }
}

bool Channel::client_left(double seconds) const {
  std::array watched{pollfd{output_, 0, 0}};  // Errors and hang-ups are reported unasked.
  return base::poll_until(watched, base::Deadline::after(seconds));
}

}  // namespace winnow::mcp
