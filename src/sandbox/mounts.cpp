#include "sandbox/mounts.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>

#include <cerrno>

#include "base/errors.hpp"
#include "base/unique_fd.hpp"
#include "sandbox/grants.hpp"
#include "sandbox/group.hpp"
#include "sandbox/loopback.hpp"

namespace winnow::sandbox {
namespace {

constexpr long kMountSetattr = 442;  // Linux 5.12; glibc has no wrapper before 2.36.
constexpr unsigned kWholeTree = 0x8000;

bool set_read_only(const base::Path& mount_point, bool read_only, unsigned flags = 0) {
  struct {
    std::uint64_t set, clear, propagation, user_namespace;
  } attributes{read_only ? 1U : 0U, read_only ? 0U : 1U, 0, 0};
  return syscall(kMountSetattr, AT_FDCWD, mount_point.c_str(), flags, &attributes, sizeof attributes) == 0;
}

// Kernels that have the call complain of the size. Older ones and gVisor do not know it.
bool can_make_mounts_read_only() {
  return syscall(kMountSetattr, -1, "", 0, nullptr, 0) != 0 && errno == EINVAL;
}

bool make_mount_point(const base::Path& path) {
  return mount(path.c_str(), path.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0;
}

bool write_setting(const char* path, std::string_view text) {
  const base::UniqueFd file(open(path, O_WRONLY | O_CLOEXEC));
  return file && write(file.get(), text.data(), text.size()) >= 0;
}

bool enter_user_namespace() {
  // Under this setting of Ubuntu's, a process enters the namespace, can do nothing there, and cannot leave.
  if (base::try_read_file("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1\n") return false;
  const std::string users = fmt::format("{0} {0} 1", geteuid());
  const std::string groups = fmt::format("{0} {0} 1", getegid());
  return unshare(CLONE_NEWUSER) == 0 && write_setting("/proc/self/setgroups", "deny") &&
         write_setting("/proc/self/gid_map", groups) && write_setting("/proc/self/uid_map", users);
}

// Python's multiprocessing keeps its locks in /dev/shm.
bool mount_private_shm(const Policy& policy) {
  std::vector<base::Path> needed = policy.writable();
  needed.insert(needed.end(), policy.readable.begin(), policy.readable.end());
  for (const base::Path& path : needed) {
    std::error_code ignored;
    if (is_within(std::filesystem::canonical(path, ignored), "/dev/shm"))
      return false;  // It would be covered.
  }
  const std::string options =
      fmt::format("mode=700,size={}", std::min(policy.max_file_bytes, memory_limit(policy)));
  return mount("tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, options.c_str()) == 0;
}

bool make_read_only_except(const std::vector<base::Path>& writable) {
  if (!std::ranges::all_of(writable, make_mount_point)) return false;
  if (!set_read_only("/", true, kWholeTree)) return false;
  for (const base::Path& path : writable) {
    if (!set_read_only(path, false)) base::throw_errno("cannot keep " + path.string() + " writable");
  }
  return true;
}

}  // namespace

Isolation isolate(const Policy& policy) {
  Isolation isolation;
  if (!can_make_mounts_read_only()) return isolation;
  if (policy.first_rank != 0) {
    const JoinedNetwork joined = join_private_network(policy.first_rank);
    isolation = {.own_users = joined.own_users, .own_network = joined.is_private};
  }
  if (unshare(CLONE_NEWNS) != 0) {
    isolation.own_users = enter_user_namespace();
    if (!isolation.own_users || unshare(CLONE_NEWNS) != 0) return isolation;
  }
  isolation.own_ipc = unshare(CLONE_NEWIPC) == 0;
  if (policy.loopback && policy.first_rank == 0) isolation.own_network = make_private_network();
  // From here on, no mount of ours shows outside.
  if (mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) return isolation;

  std::vector<base::Path> writable = policy.writable();
  if (policy.gpu) writable.emplace_back("/proc/self/task");
  isolation.read_only = make_read_only_except(writable);

  isolation.own_shm = mount_private_shm(policy);
  // The current folder may lie under one of the new mounts.
  std::error_code ignored;
  std::filesystem::current_path(std::filesystem::current_path(ignored), ignored);
  return isolation;
}

}  // namespace winnow::sandbox
