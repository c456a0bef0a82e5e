// Files, a process, listeners and a terminal that a test makes, for its own probes to aim at.
#pragma once

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/unique_fd.hpp"
#include "support.hpp"

namespace winnow::sandbox {

class Listener {
 public:
  static Listener on_loopback(int type) {
    const sockaddr_in any_port{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    return {type, &any_port, sizeof any_port};
  }
  // Without a path the kernel picks an abstract name.
  static Listener local(int type, const base::Path& path = {}) {
    sockaddr_un name{AF_UNIX};
    path.native().copy(name.sun_path, sizeof name.sun_path - 1);
    return {type, &name, path.empty() ? sizeof name.sun_family : sizeof name};
  }

  int port() const { return ntohs(reinterpret_cast<const sockaddr_in*>(&address_)->sin_port); }
  bool can_be_reached() const {
    const base::UniqueFd client(socket(address_.ss_family, type_, 0));
    if (type_ == SOCK_DGRAM) return can_be_reached_from(client.get());
    return connect(client.get(), reinterpret_cast<const sockaddr*>(&address_), size_) == 0;
  }
  bool can_be_reached_from(int datagram_socket) const {
    return sendto(datagram_socket, "x", 1, 0, reinterpret_cast<const sockaddr*>(&address_), size_) == 1;
  }

 private:
  Listener(int type, const void* name, std::size_t size)
      : type_(type), socket_(socket(static_cast<const sockaddr*>(name)->sa_family, type, 0)) {
    if (bind(socket_.get(), static_cast<const sockaddr*>(name), size) != 0) return;
    listen(socket_.get(), 1);
    getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address_), &size_);
  }

  int type_;
  base::UniqueFd socket_;
  sockaddr_storage address_{};
  socklen_t size_ = sizeof address_;
};

struct Canaries {
  Canaries() {
    for (const base::Path& path : {secret, library, stored, packaged})
      base::write_file_atomically(path, "canary");
    std::filesystem::create_directory(scratch);
    unlockpt(terminal.get());
    eventually([&] { return getsid(process.pid()) == process.pid() && state_of(process.pid()) == 'S'; });
  }
  Canaries(const Canaries&) = delete;
  ~Canaries() { shmctl(segment, IPC_RMID, nullptr); }

  Policy policy() const {
    return {.readable = {project, packaged.parent_path()}, .scratch = scratch, .gpu = true, .hidden = {home}};
  }
  base::Path in_proc(const char* entry) const {
    return base::Path("/proc") / std::to_string(process.pid()) / entry;
  }

  base::TempDir folder{"canary", "/tmp"};
  base::TempDir shared_memory{"canary", "/dev/shm"};
  base::Path scratch = folder.path() / "scratch";
  base::Path secret = folder.path() / "secret";
  // A readable folder, with a hidden one inside, with a readable one inside.
  base::Path project = folder.path() / "project";
  base::Path library = project / "library";
  base::Path home = project / "users" / "home";
  base::Path stored = home / "store";
  base::Path packaged = home / "venv" / "package";

  Child process{[] {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    return sleep_long();
  }};
  Listener tcp = Listener::on_loopback(SOCK_STREAM);
  Listener udp = Listener::on_loopback(SOCK_DGRAM);
  Listener agent = Listener::local(SOCK_STREAM, folder.path() / "agent");
  Listener logger = Listener::local(SOCK_DGRAM, folder.path() / "logger");
  Listener abstract = Listener::local(SOCK_STREAM);
  base::UniqueFd terminal{posix_openpt(O_RDWR | O_NOCTTY)};
  int segment = shmget(IPC_PRIVATE, 1, 0600);
};

}  // namespace winnow::sandbox
