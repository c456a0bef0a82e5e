#include "device/lock_wait.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <sstream>
#include <utility>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/words.hpp"

namespace winnow::device {
namespace {

constexpr double kLookAtHoldersSeconds = 0.5;
// Waiting for another's measurement is in order, and needs no word unless it lasts.
constexpr double kQuietSeconds = 5;
constexpr double kSecondsBehindStopped = 600;

struct Notice {
  std::mutex mutex;
  std::string text;
  int waits = 0;  // Many threads wait for one holder, which is named once.
};

Notice& shared_notice() {
  static Notice notice;
  return notice;
}

std::optional<double> chosen_timeout() {
  const auto text = base::environment_variable("WINNOW_LOCK_TIMEOUT");
  if (!text) return std::nullopt;
  const auto seconds = base::parse_number<double>(*text);
  if (seconds && *seconds >= 0) return seconds;
  throw base::MachineError("WINNOW_LOCK_TIMEOUT must be a number of seconds, not '{}'", *text);
}

// A line of /proc/locks is "1: FLOCK ADVISORY WRITE PID MAJOR:MINOR:INODE 0 EOF". It has no holder from
// another container or machine.
std::set<int> holders_of(const std::vector<std::string>& files) {
  std::set<std::string> inodes;
  for (const std::string& file : files) {
    // Not the device, for which overlayfs and btrfs give stat() another number.
    if (struct stat status{}; stat(file.c_str(), &status) == 0) inodes.insert(std::to_string(status.st_ino));
  }
  std::set<int> holders;
  const std::string table = base::try_read_file("/proc/locks").value_or("");
  for (const std::string_view line : base::split(table, '\n')) {
    std::istringstream fields{std::string(line)};
    std::string skipped, kind, file;
    int process = 0;
    fields >> skipped >> kind >> skipped >> skipped >> process >> file;
    if (kind == "FLOCK" && process > 0 && inodes.contains(file.substr(file.rfind(':') + 1)))
      holders.insert(process);
  }
  holders.erase(getpid());
  return holders;
}

bool is_stopped(int process) {
  const std::string status = base::try_read_file(fmt::format("/proc/{}/status", process)).value_or("");
  return status.find("\nState:\tT") != std::string::npos || status.find("\nState:\tt") != std::string::npos;
}

// Only its first words, since later ones may be private.
std::string command_of(int process) {
  constexpr std::size_t kWordsShown = 4;
  const std::string line = base::try_read_file(fmt::format("/proc/{}/cmdline", process)).value_or("");
  std::vector<std::string> words;
  for (const std::string_view word : base::split(line, '\0')) {
    if (word.empty() || words.size() == kWordsShown) continue;
    // A workspace's script starts it with -c.
    words.push_back(word.find("winnow.__main__") != word.npos ? "winnow"
                                                              : base::Path(word).filename().string());
  }
  return base::printable(base::one_line(base::join(words, " "), 100));
}

std::string describe_holders(const std::set<int>& holders) {
  if (holders.empty()) return "a process in another container or on another machine";
  std::vector<std::string> each;
  each.reserve(holders.size());
  for (const int process : holders) {
    each.push_back(fmt::format(
        "process {} ({}){}", process, command_of(process),
        is_stopped(process) ? fmt::format(", which is stopped (`kill -CONT {}` resumes it)", process) : ""));
  }
  return base::join(each, " and ");
}

}  // namespace

LockWait::~LockWait() {
  if (!announced_) return;
  Notice& notice = shared_notice();
  const std::lock_guard lock(notice.mutex);
  if (--notice.waits == 0) notice.text.clear();
}

void LockWait::go_on() {
  if (since_look_.seconds() < kLookAtHoldersSeconds) return;
  since_look_ = {};
  const std::set<int> holders = holders_of(files_);
  const bool stopped = std::ranges::any_of(holders, is_stopped);
  if (!stopped) holder_stopped_ = {};
  const std::string held = fmt::format("{} is held by {}", files_.front(), describe_holders(holders));
  const auto timeout = chosen_timeout();
  if (timeout ? waiting_.seconds() > *timeout : holder_stopped_.seconds() > kSecondsBehindStopped)
    throw base::MachineError("gave up waiting for the device after {:.0f} s: {}", waiting_.seconds(), held);
  if (!stopped && waiting_.seconds() < kQuietSeconds) return;

  const std::string text =
      fmt::format("winnow: waiting for the device: {}. WINNOW_LOCK_TIMEOUT=SECONDS limits the wait.", held);
  Notice& notice = shared_notice();
  const std::lock_guard lock(notice.mutex);
  if (!std::exchange(announced_, true)) ++notice.waits;
  if (std::exchange(notice.text, text) != text) std::fprintf(stderr, "%s\n", text.c_str());
}

std::string lock_wait_notice() {
  Notice& notice = shared_notice();
  const std::lock_guard lock(notice.mutex);
  return notice.text;
}

}  // namespace winnow::device
