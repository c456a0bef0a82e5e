// The network of a job with several ranks: a namespace of their own, which has a loopback device and nothing
// else.
#pragma once

#include <sys/types.h>

namespace winnow::sandbox {

// Needs the rights that a user namespace gives. False if the kernel refuses.
bool make_private_network();

struct JoinedNetwork {
  bool is_private = false;
  bool own_users = false;  // It had to enter that process's user namespace too.
};

// Enters the network that another process has made, if it has.
JoinedNetwork join_private_network(pid_t maker);

}  // namespace winnow::sandbox
