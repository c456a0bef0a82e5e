#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>

#include "cli/command.hpp"
#include "sweep/scheduler.hpp"

namespace winnow::cli {

// A sweep's progress on standard error: a bar below the lines on a terminal, and else a line when it moves.
class SweepDisplay {
 public:
  ~SweepDisplay() { erase_bar(); }

  void say(const std::string& line) {
    const std::scoped_lock lock(mutex_);
    erase_bar();
    Context::progress(line);
  }

  void show(const sweep::Tally& tally) {
    const std::scoped_lock lock(mutex_);
    const std::size_t ended = tally.done + tally.failed;
    if (terminal_) {
      constexpr std::size_t kWidth = 16;
      const std::string filled(kWidth * ended / tally.total, '#');
      std::fputs(fmt::format("\r[{:.<{}}] {}\033[K", filled, kWidth, counts(tally)).c_str(), stderr);
    } else if (ended != shown_) {
      Context::progress(counts(tally));
    }
    shown_ = ended;
  }

 private:
  static std::string counts(const sweep::Tally& tally) {
    std::string text = fmt::format("{}/{} done, {} failed, {} running", tally.done, tally.total, tally.failed,
                                   tally.running);
    if (!tally.seconds_left) return text;
    const auto left = static_cast<long>(*tally.seconds_left);
    return text + fmt::format(", {}:{:02}:{:02} left", left / 3600, left / 60 % 60, left % 60);
  }

  void erase_bar() const {
    if (terminal_) std::fputs("\r\033[K", stderr);
  }

  bool terminal_ = isatty(STDERR_FILENO) != 0;
  std::mutex mutex_;
  std::optional<std::size_t> shown_;
};

}  // namespace winnow::cli
