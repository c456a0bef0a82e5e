// A private view of the file system, for what Landlock does not cover: modes, owners, times and extended
// attributes of files, /dev/shm, and System V IPC.
//
// There is no PID namespace, because only a child could enter it, and a process whose children do can no
// longer start threads. Only ranks get a network namespace, because seccomp closes the network in far less
// time.
#pragma once

#include "sandbox/policy.hpp"

namespace winnow::sandbox {

struct Isolation {
  bool own_users = false;  // A user namespace, in which RLIMIT_NPROC counts this job alone.
  bool own_ipc = false;    // An IPC namespace.
  bool read_only = false;  // Every mount is read-only, except where the policy allows writes.
  bool own_shm = false;    // An empty /dev/shm.
  bool own_network = false;
};

// Does as much as the kernel allows. A process with several threads cannot enter a user namespace.
Isolation isolate(const Policy& policy);

}  // namespace winnow::sandbox
