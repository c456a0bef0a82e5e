#include "device/lock.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <map>
#include <set>

#include "base/cancel.hpp"
#include "base/errors.hpp"
#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "base/trace.hpp"
#include "base/unique_fd.hpp"
#include "device/lock_wait.hpp"
#include "device/nvml.hpp"
#include "device/turns.hpp"

namespace winnow::device {
namespace {

constexpr double kLongUseSeconds = 0.3;
constexpr double kUnnoticedLookSeconds = 0.01;

thread_local bool this_thread_holds_lock = false;

// In one order for everybody, so that two jobs of several ranks cannot wait for each other.
std::set<std::string> device_names(const Specs& device) {
  std::set<std::string> names{device.gpu ? device.gpu->uuid : "cpu"};
  for (const Rank& rank : device.ranks) {
    if (!rank.uuid.empty()) names.insert(rank.uuid);
  }
  return names;
}

std::string lock_stem(const std::string& device_name) {
  // Not TMPDIR: every user and every job must come to the same file.
  const std::string folder = base::environment_variable("WINNOW_LOCK_DIR").value_or("/tmp");
  mkdir(folder.c_str(), 0777);  // If it is still missing, open() says so.
  return folder + "/winnow-" + device_name;
}

Turns& turns_at(const std::string& stem) {
  struct Devices {
    std::mutex mutex;
    std::map<std::string, Turns> turns;
  };
  // A forked child starts afresh: the threads whose turn it was are not there to end it.
  static Devices* devices = (pthread_atfork(nullptr, nullptr, [] { devices = new Devices; }), new Devices);
  const std::lock_guard lock(devices->mutex);
  return devices->turns[stem];
}

class LockFile {
 public:
  // NFS grants an exclusive lock only on a descriptor that may write, so every user may.
  LockFile(std::string stem, const char* suffix) : stem_(std::move(stem)), path_(stem_ + suffix) {
    constexpr mode_t kForEveryone = 0666;
    const auto open_as = [&](int flags) {
      file_.reset(open(path_.c_str(), flags | O_CLOEXEC | O_NOFOLLOW, kForEveryone));
      return static_cast<bool>(file_);
    };
    // In /tmp, O_CREAT is refused on another user's file.
    if (open_as(O_RDWR)) return;
    // One that is read-only still serves on a local disk, and its owner mends it for the next time.
    if (!open_as(O_RDWR | O_CREAT) && (base::is_machine_errno(errno) || !open_as(O_RDONLY)))
      base::throw_errno("cannot open the device lock " + path_);
    // Never a hard link to some other file of this user's.
    if (struct stat status{}; fstat(file_.get(), &status) == 0 && status.st_nlink == 1 && status.st_size == 0)
      fchmod(file_.get(), kForEveryone);
  }
  LockFile(const LockFile&) = delete;
  // Explicitly, because a child that another thread has just forked holds a copy of the descriptor.
  ~LockFile() { flock(file_.get(), LOCK_UN); }

  void take(int operation) const {
    if (try_take(operation)) return;
    LockWait wait({path_, stem_ + ".lock"});  // Whoever holds the gate is waiting for that one.
    base::wait_for_file_lock(file_.get(), operation, path_, [&] { wait.go_on(); });
  }
  // Nobody sees that it waits, and it lets those pass who hold the gate.
  void share_unnoticed(const LockFile& gate) const {
    for (LockWait wait({path_});; base::sleep_for(kUnnoticedLookSeconds)) {
      const bool is_taken = gate.try_take() && try_take(LOCK_SH);
      flock(gate.file_.get(), LOCK_UN);
      if (is_taken) return;
      wait.go_on();
    }
  }
  bool try_take(int operation = LOCK_EX) const { return base::try_file_lock(file_.get(), operation, path_); }

 private:
  std::string stem_;
  std::string path_;
  base::UniqueFd file_;
};

class Turn {
 public:
  Turn(Turns& turns, DeviceLock::Purpose purpose, double patience) : turns_(turns) {
    if (purpose != DeviceLock::Purpose::Measure) {
      seat_ = turns.begin_use(purpose == DeviceLock::Purpose::LongUse);
    } else {
      turns.begin_measurement(patience);
    }
  }
  Turn(const Turn&) = delete;
  ~Turn() { seat_ ? turns_.end_use(*seat_) : turns_.end_measurement(); }

  bool is_use() const { return seat_.has_value(); }
  bool is_awaited() const { return turns_.waiting() > 0; }
  bool offer_to_give_way() { return seat_ && turns_.offer_to_give_way(*seat_); }
  void withdraw_offer() {
    if (seat_) turns_.withdraw_offer(*seat_);
  }

 private:
  Turns& turns_;
  std::optional<Turns::Seat> seat_;
};

}  // namespace

class DeviceLock::Hold {
 public:
  Hold(const std::string& device_name, Purpose purpose, double patience = HUGE_VAL)
      : stem_(lock_stem(device_name)), turn_(turns_at(stem_), purpose, patience), file_(stem_, ".lock") {
    // Whoever waits holds the gate, so another process's stream of users cannot starve a measurement.
    const LockFile gate(stem_, ".gate");
    if (purpose == Purpose::LongUse) {
      file_.share_unnoticed(gate);
    } else {
      gate.take(LOCK_EX);
      file_.take(turn_.is_use() ? LOCK_SH : LOCK_EX);
    }
    constexpr double kLeastTracedSeconds = 0.001;
    if (watch_.seconds() > kLeastTracedSeconds)
      base::trace(turn_.is_use() ? "lock wait_to_use" : "lock wait_to_measure", watch_.seconds());
    watch_ = {};
  }
  Hold(const Hold&) = delete;
  ~Hold() {
    if (!turn_.is_use()) base::trace("lock measure", watch_.seconds());
  }

  bool is_in_the_way() {
    if (!turn_.is_use() || watch_.seconds() < kLongUseSeconds) return false;
    return turn_.offer_to_give_way() || is_awaited(false);
  }
  bool is_awaited(bool own_threads) const {
    return (own_threads && turn_.is_awaited()) || !LockFile(stem_, ".gate").try_take();
  }
  void stay() { turn_.withdraw_offer(); }

 private:
  base::Stopwatch watch_;
  std::string stem_;
  Turn turn_;
  LockFile file_;
};

DeviceLock::DeviceLock(const Specs& device, Purpose purpose, double patience)
    : gpu_(device.gpu ? device.gpu->uuid : "") {
  if (this_thread_holds_lock) return;
  for (const std::string& name : device_names(device))
    holds_.push_back(std::make_unique<Hold>(name, purpose, patience));
  this_thread_holds_lock = true;
}

DeviceLock::~DeviceLock() {
  if (!holds_.empty()) this_thread_holds_lock = false;
}

bool DeviceLock::is_awaited(bool own_threads) const {
  return std::ranges::any_of(holds_, [&](const auto& hold) { return hold->is_awaited(own_threads); });
}

bool DeviceLock::give_way(const std::function<void()>& stop, const std::stop_token& recall) {
  if (holds_.size() != 1 || !holds_[0]) return false;
  // A kernel runs on when its process is stopped. Stopping it again and again would only prolong that.
  if (kept_gpu_busy_ && GpuMonitor(gpu_).busy_percent() != 0) return false;
  if (!holds_[0]->is_in_the_way()) return false;
  stop();
  kept_gpu_busy_ = !gpu_.empty() && !GpuMonitor(gpu_).falls_idle();
  if (kept_gpu_busy_) {
    holds_[0]->stay();
    return true;
  }
  holds_[0].reset();
  base::run_until_given_up(
      recall, [&] { holds_[0] = std::make_unique<Hold>(gpu_.empty() ? "cpu" : gpu_, Purpose::LongUse); });
  return true;
}

bool is_in_use(const Specs& device) {
  return std::ranges::any_of(device_names(device), [](const std::string& name) {
    const std::string stem = lock_stem(name);
    return !turns_at(stem).is_idle() || !LockFile(stem, ".lock").try_take();
  });
}

void ask_for_memory(const Specs& device) {
  constexpr double kSecondsToGiveUp = 1.5;
  const LockFile request(lock_stem(device.gpu ? device.gpu->uuid : "cpu"), ".short");
  request.take(LOCK_EX);
  base::sleep_for(kSecondsToGiveUp);
}

bool is_memory_wanted(const Specs& device) {
  return !LockFile(lock_stem(device.gpu ? device.gpu->uuid : "cpu"), ".short").try_take(LOCK_SH);
}

}  // namespace winnow::device
