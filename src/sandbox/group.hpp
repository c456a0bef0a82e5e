// Watching and ending a confined process group from outside.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/unique_fd.hpp"
#include "sandbox/policy.hpp"

namespace winnow::sandbox {

struct GroupUsage {
  std::uint64_t memory_bytes = 0;  // Resident anonymous and shared memory. Mapped files do not count.
  int threads = 0;
  std::vector<pid_t> processes;
};

enum class Limit {
  Memory,
  Processes,
  Room,  // The container is about to run out of memory. That need not be the group's fault.
};

// Three quarters of the machine's memory.
std::uint64_t machine_memory_limit();
// The policy's limit, or else the machine's. In a container it is half of the container's memory: the other
// half is for the judge, the reference and the opponent.
std::uint64_t memory_limit(const Policy& policy);

// The kernel's limits miss shared memory and the sum over processes, and root's number of processes. So the
// owner of a group calls these two a few times a second, and kills a group that has passed a limit.
GroupUsage measure_group(pid_t group);
std::optional<Limit> exceeded_limit(const GroupUsage& usage, const Policy& policy);

// "it used more than 2.00 GiB of memory"
std::string describe(Limit limit, const Policy& policy);

// In a container, the kernel's OOM killer may take every process at once. So a group is ended first, once it
// holds more than is left and little is left. `limit` and `left` are the container's.
bool endangers_container(std::uint64_t held, std::uint64_t limit, std::uint64_t left);

// This process's private writable mappings, which is what RLIMIT_DATA counts.
std::uint64_t own_data_bytes();

// Forked helpers share most of their pages. Telling so takes a walk of the page tables, which is too slow to
// do at every poll.
std::uint64_t bytes_counted_once(const std::vector<pid_t>& processes);

// The scheduler's totals, in seconds. 0 where the kernel keeps none.
struct ThreadTimes {
  double running = 0;
  double waiting = 0;  // Ready to run, without a core.
};
std::map<pid_t, ThreadTimes> thread_times(pid_t process);
ThreadTimes own_thread_times();

// Of the machine's memory, or of the container's if that is less.
std::optional<std::uint64_t> available_bytes();

// How many processes the kernel has ended for want of memory, in any container.
std::uint64_t count_oom_kills();

// The ids of all processes that /proc shows.
std::vector<pid_t> all_processes();

// The kernel sends SIGKILL to the group when this is destroyed, and also when this process dies, even by
// kill -9. A parent-death signal would reach only the group's leader. The group must exist already.
class GroupTether {
 public:
  explicit GroupTether(pid_t group);

 private:
  std::array<base::UniqueFd, 2> pipe_;
};

}  // namespace winnow::sandbox
