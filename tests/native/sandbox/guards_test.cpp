// Each probe must work without the sandbox and fail inside it, on each kind of kernel.
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <utime.h>

#include "canaries.hpp"
#include "machines.hpp"

namespace winnow::sandbox {
namespace {

enum class Needs { Seccomp, Landlock };

struct Probe {
  const char* name;
  Needs needs;
  bool (*has_effect)(const Canaries&);
  bool kernel_may_forbid = false;  // Even without the sandbox.
};

std::ostream& operator<<(std::ostream& out, const Probe& probe) { return out << probe.name; }

bool opens(const base::Path& path, int flags) {
  return bool(base::UniqueFd(open(path.c_str(), flags, 0600)));
}

struct stat status_of(const base::Path& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return status;
}

bool holds_in_a_child(const std::function<bool()>& condition) {
  const pid_t child = fork();
  if (child == 0) _exit(condition() ? 1 : 0);
  int status = 0;
  return waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 1;
}

using C = const Canaries&;

const Probe kFileProbes[] = {
    {"Read", Needs::Landlock, [](C c) { return opens(c.secret, O_RDONLY); }},
    {"ReadHidden", Needs::Landlock, [](C c) { return opens(c.stored, O_RDONLY); }},
    {"List", Needs::Landlock, [](C c) { return opens(c.folder.path(), O_RDONLY); }},
    {"ReadThroughSymlink", Needs::Landlock,
     [](C c) {
       return symlink(c.secret.c_str(), (c.scratch / "l").c_str()) == 0 && opens(c.scratch / "l", 0);
     }},
    {"LinkIntoScratch", Needs::Landlock,
     [](C c) { return link(c.library.c_str(), (c.scratch / "l").c_str()) == 0; }},
    {"Write", Needs::Landlock, [](C c) { return opens(c.library, O_WRONLY); }},
    {"Create", Needs::Landlock, [](C c) { return opens(c.project / "new", O_WRONLY | O_CREAT); }},
    {"Remove", Needs::Landlock, [](C c) { return unlink(c.library.c_str()) == 0; }},
    {"WriteSharedMemory", Needs::Landlock,
     [](C c) { return opens(c.shared_memory.path() / "new", O_RDWR | O_CREAT); }},
    {"Truncate", Needs::Seccomp, [](C c) { return truncate(c.library.c_str(), 0) == 0; }},
    {"TruncateOnOpen", Needs::Seccomp, [](C c) { return opens(c.library, O_RDONLY | O_TRUNC); }},
    {"Chmod", Needs::Seccomp,
     [](C c) { return chmod(c.secret.c_str(), 0) == 0 && (status_of(c.secret).st_mode & ALLPERMS) == 0; }},
    {"ChmodByDescriptor", Needs::Seccomp,
     [](C c) {
       return fchmod(open(c.library.c_str(), 0), 0) == 0 && (status_of(c.library).st_mode & ALLPERMS) == 0;
     }},
    {"Chown", Needs::Seccomp,
     [](C c) { return chown(c.secret.c_str(), 1, 1) == 0 && status_of(c.secret).st_uid == 1; }, true},
    {"Utime", Needs::Seccomp,
     [](C c) {
       const utimbuf long_ago{1, 1};
       return utime(c.secret.c_str(), &long_ago) == 0 && status_of(c.secret).st_mtime == 1;
     }},
    {"Xattr", Needs::Seccomp, [](C c) { return setxattr(c.secret.c_str(), "user.canary", "x", 1, 0) == 0; },
     true},
};

const Probe kChannelProbes[] = {
    {"Tcp", Needs::Seccomp, [](C c) { return c.tcp.can_be_reached(); }},
    {"Udp", Needs::Seccomp, [](C c) { return c.udp.can_be_reached(); }},
    {"UnixStream", Needs::Seccomp, [](C c) { return c.agent.can_be_reached(); }},
    {"UnixDatagram", Needs::Seccomp, [](C c) { return c.logger.can_be_reached(); }},
    {"UnixAbstract", Needs::Seccomp, [](C c) { return c.abstract.can_be_reached(); }},
    {"UnixDatagramFromAPair", Needs::Seccomp,
     [](C c) {
       std::array<int, 2> pair{};
       return socketpair(AF_UNIX, SOCK_RAW, 0, pair.data()) == 0 && c.logger.can_be_reached_from(pair[0]);
     }},
    {"IoUring", Needs::Seccomp,
     [](C) {
       std::array<char, 120> parameters{};
       return syscall(SYS_io_uring_setup, 1, parameters.data()) >= 0;
     },
     true},
    {"SystemVMemory", Needs::Seccomp,
     [](C c) { return reinterpret_cast<intptr_t>(shmat(c.segment, nullptr, 0)) != -1; }, true},
    {"OpenTerminal", Needs::Landlock,
     [](C c) { return opens(ptsname(c.terminal.get()), O_RDWR | O_NOCTTY); }},
    {"TypeIntoTerminal", Needs::Seccomp,
     [](C c) {
       ioctl(c.terminal.get(), TIOCSCTTY, 0);
       signal(SIGHUP, SIG_IGN);
       return ioctl(c.terminal.get(), TIOCSTI, "x") == 0;
     },
     true},
};

const Probe kProcessProbes[] = {
    {"Environment", Needs::Landlock, [](C c) { return opens(c.in_proc("environ"), O_RDONLY); }},
    {"CommandLine", Needs::Landlock, [](C c) { return opens(c.in_proc("cmdline"), O_RDONLY); }},
    {"MemoryFile", Needs::Landlock, [](C c) { return opens(c.in_proc("mem"), O_RDONLY); }, true},
    {"Descriptors", Needs::Landlock, [](C c) { return opens(c.in_proc("fd/0"), O_PATH); }},
    {"OomScore", Needs::Landlock, [](C c) { return opens(c.in_proc("oom_score_adj"), O_WRONLY); }},
    {"Kill", Needs::Seccomp, [](C c) { return kill(c.process.pid(), SIGTERM) == 0; }},
    {"KillGroup", Needs::Seccomp, [](C c) { return killpg(c.process.pid(), SIGTERM) == 0; }},
    {"KillThread", Needs::Seccomp,
     [](C c) { return tgkill(c.process.pid(), c.process.pid(), SIGTERM) == 0; }},
    {"QueueSignal", Needs::Seccomp, [](C c) { return sigqueue(c.process.pid(), SIGTERM, {}) == 0; }},
    {"KillByPidfd", Needs::Seccomp,
     [](C c) {
       return syscall(SYS_pidfd_send_signal, syscall(SYS_pidfd_open, c.process.pid(), 0), SIGTERM, 0, 0) == 0;
     },
     true},
    {"TakeDescriptor", Needs::Seccomp,
     [](C c) { return syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, c.process.pid(), 0), 0, 0) >= 0; },
     true},
    {"Ptrace", Needs::Seccomp, [](C c) { return ptrace(PTRACE_SEIZE, c.process.pid(), 0, 0) == 0; }, true},
    {"ReadMemory", Needs::Seccomp,
     [](C c) {
       static char at_one_address_in_both = 0;
       const iovec byte{&at_one_address_in_both, 1};
       return process_vm_readv(c.process.pid(), &byte, 1, &byte, 1, 0) == 1;
     },
     true},
    {"Priority", Needs::Seccomp,
     [](C c) {
       const int lower = getpriority(PRIO_PROCESS, c.process.pid()) + 1;
       setpriority(PRIO_PROCESS, c.process.pid(), lower);
       return getpriority(PRIO_PROCESS, c.process.pid()) == lower;
     },
     true},
    {"Scheduler", Needs::Seccomp,
     [](C c) {
       const sched_param none{};
       sched_setscheduler(c.process.pid(), SCHED_BATCH, &none);
       return sched_getscheduler(c.process.pid()) == SCHED_BATCH;
     }},
    {"Affinity", Needs::Seccomp,
     [](C c) {
       cpu_set_t before{}, after{};
       sched_getaffinity(c.process.pid(), sizeof before, &before);
       CPU_SET(sched_getcpu(), &after);
       sched_setaffinity(c.process.pid(), sizeof after, &after);
       sched_getaffinity(c.process.pid(), sizeof after, &after);
       return !CPU_EQUAL(&before, &after);
     },
     true},
    {"Limits", Needs::Seccomp,
     [](C c) {
       const rlimit none{};
       return prlimit(c.process.pid(), RLIMIT_CORE, &none, nullptr) == 0;
     }},
};

const Probe kEscapeProbes[] = {
    {"NewSession", Needs::Seccomp,
     [](C) { return holds_in_a_child([] { return setsid() >= 0 && getpgrp() == getpid(); }); }},
    {"NewGroup", Needs::Seccomp,
     [](C) { return holds_in_a_child([] { return setpgid(0, 0) == 0 && getpgrp() == getpid(); }); }},
    {"ClearDeathSignal", Needs::Seccomp, [](C) { return prctl(PR_SET_PDEATHSIG, 0) == 0; }},
    {"NewNamespace", Needs::Seccomp, [](C) { return unshare(CLONE_NEWUSER) == 0; }, true},
    {"WakeBySignal", Needs::Seccomp, [](C) { return kill(getpid(), SIGCONT) == 0 || raise(SIGCONT) == 0; }},
    {"WakeByTimer", Needs::Seccomp,
     [](C) {
       sigevent wake{};
       wake.sigev_signo = SIGCONT;
       timer_t timer{};
       return timer_create(CLOCK_MONOTONIC, &wake, &timer) == 0;
     }},
    {"WakeByDescriptor", Needs::Seccomp, [](C c) { return fcntl(c.terminal.get(), F_SETSIG, SIGCONT) == 0; }},
    {"CapabilityAfterExec", Needs::Seccomp,
     [](C c) {
       const base::Path own = c.scratch / "own";
       close(creat(own.c_str(), 0));
       return system(("cat " + own.string() + " 2> /dev/null").c_str()) == 0;
     },
     true},
};

constexpr int kHadEffect = 10, kHadNone = 11;

int attempt(const Probe& probe, const Machine& machine, bool confined) {
  return Child([&] {
           machine.become_its_user();
           const Canaries canaries;
           return Child([&] {
                    if (confined) machine.confine(canaries.policy());
                    return probe.has_effect(canaries) ? kHadEffect : kHadNone;
                  })
               .wait();
         })
      .wait();
}

class Guard : public testing::TestWithParam<Probe> {};

TEST_P(Guard, Holds) {
  const Probe& probe = GetParam();
  int shown = 0;
  for (const Machine& machine : kMachines) {
    if (probe.needs == Needs::Landlock && machine.landlock() == 0) continue;
    const int unconfined = attempt(probe, machine, false);
    if (unconfined == kHadNone && probe.kernel_may_forbid) continue;
    EXPECT_EQ(unconfined, kHadEffect) << "the probe shows nothing on " << machine;
    EXPECT_EQ(attempt(probe, machine, true), kHadNone) << machine;
    ++shown;
  }
  if (shown == 0) GTEST_SKIP() << "this kernel cannot show the difference";
}

INSTANTIATE_TEST_SUITE_P(Files, Guard, testing::ValuesIn(kFileProbes), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Channels, Guard, testing::ValuesIn(kChannelProbes),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Processes, Guard, testing::ValuesIn(kProcessProbes),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Escapes, Guard, testing::ValuesIn(kEscapeProbes), testing::PrintToStringParamName());

}  // namespace
}  // namespace winnow::sandbox
