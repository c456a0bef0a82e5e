#include "sandbox/loopback.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/unique_fd.hpp"

namespace winnow::sandbox {
namespace {

base::Path namespace_of(pid_t process, const char* kind) {
  return fmt::format("/proc/{}/ns/{}", process, kind);
}

bool enter_namespace(const base::Path& path) {
  const base::UniqueFd handle(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return handle && setns(handle.get(), 0) == 0;
}

}  // namespace

bool make_private_network() {
  if (unshare(CLONE_NEWNET) != 0) return false;
  const base::UniqueFd control(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq device{};
  std::string_view("lo").copy(device.ifr_name, IFNAMSIZ - 1);
  device.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  if (ioctl(control.get(), SIOCSIFFLAGS, &device) != 0)
    base::throw_errno("cannot start the ranks' loopback device");
  return true;
}

JoinedNetwork join_private_network(pid_t maker) {
  const base::Path network = namespace_of(maker, "net");
  std::error_code ignored;
  if (std::filesystem::read_symlink(network, ignored) ==
      std::filesystem::read_symlink("/proc/self/ns/net", ignored))
    return {};
  if (enter_namespace(network)) return {.is_private = true};
  if (!enter_namespace(namespace_of(maker, "user")) || !enter_namespace(network))
    base::throw_errno("cannot enter the first rank's network");
  return {.is_private = true, .own_users = true};
}

}  // namespace winnow::sandbox
