#include "device/lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/cancel.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"

namespace winnow::device {
namespace {

thread_local bool this_thread_holds_lock = false;

base::UniqueFd take_file_lock(const std::string& path, int operation) {
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW;
  // In /tmp, O_CREAT is refused on another user's file.
  base::UniqueFd file(open(path.c_str(), kFlags));
  if (!file) {
    file.reset(open(path.c_str(), kFlags | O_CREAT, 0444));
    if (!file) base::throw_errno("cannot open the device lock " + path);
    fchmod(file.get(), 0444);
  }
  while (flock(file.get(), operation | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) base::throw_errno("cannot take the device lock " + path);
    base::sleep_for(0.002);
  }
  return file;
}

// Explicitly, because a child that another thread has just forked holds a copy of the descriptor.
void release_file_lock(const base::UniqueFd& file) { flock(file.get(), LOCK_UN); }

}  // namespace

DeviceLock::DeviceLock(const Specs& device, Purpose purpose) {
  if (this_thread_holds_lock) return;
  // Not TMPDIR: every user and every job must come to the same file.
  const std::string folder = base::environment_variable("WINNOW_LOCK_DIR").value_or("/tmp");
  mkdir(folder.c_str(), 0777);  // If it is still missing, open() says so.
  const std::string stem = folder + "/winnow-" + (device.gpu ? device.gpu->uuid : "cpu");
  // Whoever waits holds the gate, so a stream of users cannot starve a measurement.
  const base::UniqueFd gate = take_file_lock(stem + ".gate", LOCK_EX);
  file_ = take_file_lock(stem + ".lock", purpose == Purpose::Measure ? LOCK_EX : LOCK_SH);
  release_file_lock(gate);
  this_thread_holds_lock = true;
}

DeviceLock::~DeviceLock() {
  if (!file_) return;
  release_file_lock(file_);
  this_thread_holds_lock = false;
}

}  // namespace winnow::device
