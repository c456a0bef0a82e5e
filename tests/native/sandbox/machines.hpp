// Kernels that lack a layer, made from this one.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <ostream>

#include "sandbox/confine.hpp"
#include "support.hpp"

namespace winnow::sandbox {

constexpr int kLandlockCreateRuleset = 444;

// From now on the call fails in this process, as it does under a container's filter.
inline void take_away(unsigned call, std::optional<unsigned> first_argument = {}) {
  const std::uint8_t if_other_argument = first_argument ? 1 : 0;
  std::array<sock_filter, 6> code{
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
       BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first_argument.value_or(0), 0, if_other_argument),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{code.size(), code.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) != 0) abort();
}

struct Machine {
  const char* name;
  int newest_landlock = 1000;
  bool namespaces = true;
  bool starts_afresh = false;
  bool as_root = false;  // If the tests run as root.

  void become_its_user() const {
    constexpr int kNobody = 65534;
    if (as_root || getuid() != 0) return;
    if (setgid(kNobody) != 0 || setuid(kNobody) != 0) abort();
    prctl(PR_SET_DUMPABLE, 1);
  }

  int landlock() const { return std::min(newest_landlock, LandlockAbi::of_this_kernel().version); }

  Layers confine(const Policy& policy) const {
    if (!namespaces) take_away(SYS_unshare);
    if (landlock() > 0) return confine_self(policy, {{landlock()}, starts_afresh});
    take_away(kLandlockCreateRuleset);
    return confine_self(policy);
  }
};

inline std::ostream& operator<<(std::ostream& out, const Machine& machine) { return out << machine.name; }

inline const std::array kMachines{
    Machine{.name = "ThisKernel"},
    Machine{.name = "ThisKernelAsRoot", .as_root = true},
    Machine{.name = "ThisKernelBeforeExec", .starts_afresh = true},
    Machine{
        .name = "Landlock7BeforeExecAsRoot", .newest_landlock = 7, .starts_afresh = true, .as_root = true},
    Machine{.name = "Landlock7AsRoot", .newest_landlock = 7, .as_root = true},
    Machine{.name = "Landlock4NoNamespaces", .newest_landlock = 4, .namespaces = false},
    Machine{.name = "Landlock1BeforeExec", .newest_landlock = 1, .starts_afresh = true},
    Machine{
        .name = "Landlock1NoNamespacesAsRoot", .newest_landlock = 1, .namespaces = false, .as_root = true},
    Machine{.name = "SeccompAlone", .newest_landlock = 0, .namespaces = false},
};

}  // namespace winnow::sandbox
