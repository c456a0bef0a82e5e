// The filter lists what is refused. A list of what is allowed would break with each new release of the GPU
// driver, whose calls are not documented.
#include "sandbox/syscall_filter.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <initializer_list>
#include <memory>

#include "base/text.hpp"

namespace winnow::sandbox {
namespace {

// The call does nothing and reports success, for programs that would give up on an error.
constexpr int kPretend = 0;

// Newer than some libseccomp releases. These numbers are the same on every architecture.
constexpr int kFchmodat2 = 452, kSetxattrat = 463, kRemovexattrat = 466, kOpenTreeAttr = 467,
              kFileSetattr = 469;

scmp_arg_cmp has_bits(unsigned argument, std::uint64_t mask, std::uint64_t bits) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, bits};
}
// The kernel ignores the upper half of an int argument, so a rule that refuses a value must too.
scmp_arg_cmp equals(unsigned argument, std::uint32_t value) { return has_bits(argument, 0xffffffff, value); }
scmp_arg_cmp differs(unsigned argument, std::uint64_t value) { return {argument, SCMP_CMP_NE, value, 0}; }

class Filter {
 public:
  Filter() {
    if (!context_) return;
    // Otherwise older kernels turn off speculative stores, which would slow the candidate's CPU code alone.
    seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_SSB, 1);
    seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
  }

  void refuse(int number, int error, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    sound_ = sound_ && seccomp_rule_add_array(context_.get(), SCMP_ACT_ERRNO(error), number,
                                              conditions.size(), conditions.begin()) == 0;
  }

  // Skips the calls that this architecture lacks.
  void refuse(std::string_view names, int error, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    for (const std::string_view name : base::split(names, ' ')) {
      const int number = seccomp_syscall_resolve_name(std::string(name).c_str());
      if (number >= 0) refuse(number, error, conditions);
    }
  }

  bool load() { return sound_ && seccomp_load(context_.get()) == 0; }

 private:
  std::unique_ptr<void, void (*)(scmp_filter_ctx)> context_{seccomp_init(SCMP_ACT_ALLOW), seccomp_release};
  bool sound_ = context_ != nullptr;
};

void close_kernel_interfaces(Filter& filter) {
  // io_uring does its work out of the filter's sight, and clone3 has its flags where a filter cannot read
  // them. ENOSYS makes libraries fall back.
  filter.refuse("io_uring_setup io_uring_enter io_uring_register clone3", ENOSYS);
  filter.refuse(
      "unshare setns mount umount2 pivot_root chroot open_tree move_mount fsopen fspick mount_setattr "
      "bpf perf_event_open userfaultfd keyctl add_key request_key open_by_handle_at fanotify_init syslog",
      EPERM);
  filter.refuse(kOpenTreeAttr, EPERM);
  filter.refuse("clone", EPERM, {has_bits(0, CLONE_NEWUSER, CLONE_NEWUSER)});
  for (const std::uint32_t request : {TIOCSTI, TIOCLINUX, TIOCSCTTY}) {
    filter.refuse("ioctl", EPERM, {equals(1, request)});
  }
}

void close_network(Filter& filter, LandlockAbi landlock) {
  filter.refuse("socket socketpair", EACCES, {differs(0, AF_UNIX)});
  if (landlock.covers_unix_sockets()) return;
  // The CUDA driver must be able to listen on a socket of its own. It also looks for the MPS and
  // persistence daemons, and ENOENT is what it gets where they do not run.
  filter.refuse("connect", ENOENT);
  // Datagrams need no connect. For Unix sockets SOCK_RAW means the same.
  for (const std::uint64_t type : {SOCK_DGRAM, SOCK_RAW}) {
    filter.refuse("socket socketpair", EACCES, {has_bits(1, 0xf, type)});
  }
}

// The namespace decides what IP and abstract Unix sockets reach. But connect() has to stay open, and a filter
// cannot see the path in it. So the kinds of Unix socket that could reach a daemon are never made.
void close_all_but_loopback(Filter& filter, bool gpu) {
  filter.refuse("socketpair", EACCES, {differs(0, AF_UNIX)});
  filter.refuse("socket", EACCES, {{0, SCMP_CMP_GT, AF_NETLINK, 0}});
  for (std::uint32_t family = AF_INET + 1; family < AF_NETLINK; ++family) {
    if (family != AF_INET6) filter.refuse("socket", EACCES, {equals(0, family)});
  }
  filter.refuse("socket", EACCES, {equals(0, AF_NETLINK), differs(2, 0)});  // 0 lists the interfaces.
  filter.refuse("socket", EACCES, {equals(0, AF_UNIX), has_bits(1, 0xf, SOCK_STREAM)});
  if (gpu) return;  // The CUDA driver needs a socket of sequenced packets, and NCCL one of datagrams.
  filter.refuse("socket", EACCES, {equals(0, AF_UNIX), has_bits(1, 0xf, SOCK_SEQPACKET)});
  for (const std::uint64_t type : {SOCK_DGRAM, SOCK_RAW}) {
    filter.refuse("socket socketpair", EACCES, {equals(0, AF_UNIX), has_bits(1, 0xf, type)});
  }
}

void keep_in_group(Filter& filter) {
  filter.refuse("setsid setpgid", kPretend);  // ninja gives each command a group, and stops if it cannot.
  filter.refuse("prctl", EPERM, {equals(0, PR_SET_PDEATHSIG)});
  filter.refuse("clone", EPERM, {has_bits(0, CLONE_PARENT, CLONE_PARENT)});
}

// A group that the judge has stopped must stay so. Each of these could send it SIGCONT.
void keep_stopped(Filter& filter) {
  filter.refuse("kill tkill rt_sigqueueinfo pidfd_send_signal", EPERM, {equals(1, SIGCONT)});
  filter.refuse("tgkill rt_tgsigqueueinfo", EPERM, {equals(2, SIGCONT)});
  filter.refuse("clone", EPERM, {has_bits(0, CSIGNAL, SIGCONT)});
  filter.refuse("fcntl", EPERM, {equals(1, F_SETSIG)});
  filter.refuse("timer_create mq_notify", ENOSYS);
}

void protect_other_processes(Filter& filter) {
  filter.refuse("ptrace process_vm_readv process_vm_writev process_madvise process_mrelease pidfd_getfd kcmp",
                EPERM);
  filter.refuse("prlimit64", EPERM, {differs(0, 0), differs(2, 0)});
  filter.refuse("migrate_pages move_pages", EPERM, {differs(0, 0)});
  filter.refuse("fcntl", EPERM, {equals(1, F_SETLEASE)});  // A lease makes others wait in open().
  // A filter cannot tell the process's own threads from strangers, and pthread_create fails if it cannot
  // place the new thread.
  filter.refuse("sched_setaffinity sched_setscheduler sched_setparam sched_setattr", kPretend,
                {differs(0, 0)});
  filter.refuse("setpriority ioprio_set", kPretend, {differs(1, 0)});
  filter.refuse("setpriority", kPretend, {equals(0, PRIO_USER)});
  constexpr std::uint32_t kIoPriorityOfUser = 3;
  filter.refuse("ioprio_set", kPretend, {equals(0, kIoPriorityOfUser)});
}

// Coarser than Landlock: only the first process can be signalled, so it cannot end its own children.
void close_signals(Filter& filter) {
  filter.refuse("kill tgkill rt_sigqueueinfo rt_tgsigqueueinfo", EPERM, {differs(0, getpid())});
  filter.refuse("tkill pidfd_send_signal", EPERM);
  for (const std::uint32_t command : {F_SETOWN, F_SETOWN_EX})
    filter.refuse("fcntl", EPERM, {equals(1, command)});
  for (const std::uint32_t request : {FIOSETOWN, SIOCSPGRP})
    filter.refuse("ioctl", EPERM, {equals(1, request)});
}

// A filter cannot see paths, so this holds in the scratch folder too. Linkers and shutil.copy go on.
void freeze_file_metadata(Filter& filter) {
  filter.refuse("chmod fchmod fchmodat chown fchown lchown fchownat utime utimes futimesat utimensat",
                kPretend);
  filter.refuse(kFchmodat2, kPretend);
  filter.refuse("setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr", ENOTSUP);
  for (const int number : {kSetxattrat, kRemovexattrat, kFileSetattr}) filter.refuse(number, ENOTSUP);
  for (const std::uint32_t request : {FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR}) {
    filter.refuse("ioctl", ENOTSUP, {equals(1, request)});
  }
}

// Before version 3, Landlock lets a process empty a file that it may not write.
void close_truncation(Filter& filter) {
  filter.refuse("truncate", EACCES);
  filter.refuse("openat2", ENOSYS);
  for (const std::uint64_t mode : {O_RDONLY, O_ACCMODE}) {
    filter.refuse("open", EACCES, {has_bits(1, O_ACCMODE | O_TRUNC, mode | O_TRUNC)});
    filter.refuse("openat", EACCES, {has_bits(2, O_ACCMODE | O_TRUNC, mode | O_TRUNC)});
  }
}

void close_ipc(Filter& filter) {
  filter.refuse(
      "shmget shmat shmctl msgget msgsnd msgrcv msgctl semget semop semtimedop semctl mq_open mq_unlink",
      ENOSYS);
}

}  // namespace

bool apply_syscall_filter(LandlockAbi landlock, const Isolation& isolation, const Policy& policy) {
  Filter filter;
  close_kernel_interfaces(filter);
  if (policy.loopback) {
    close_all_but_loopback(filter, policy.gpu);
  } else {
    close_network(filter, landlock);
  }
  keep_in_group(filter);
  keep_stopped(filter);
  protect_other_processes(filter);
  if (!landlock.covers_signals()) close_signals(filter);
  if (!isolation.read_only) freeze_file_metadata(filter);
  if (!isolation.read_only && !landlock.covers_truncation()) close_truncation(filter);
  if (!isolation.own_ipc) close_ipc(filter);
  return filter.load();
}

}  // namespace winnow::sandbox
