#include "sandbox/group.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <csignal>
#include <cstdlib>
#include <memory>

#include "base/cgroup.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"

namespace winnow::sandbox {
namespace {

// The number after "\nNAME:" in a file such as /proc/PID/status, or 0.
std::uint64_t proc_field(const std::string& text, std::string_view name) {
  const std::string label = fmt::format("\n{}:", name);
  const std::size_t at = text.find(label);
  return at == std::string::npos ? 0 : std::strtoull(text.c_str() + at + label.size(), nullptr, 10);
}

std::vector<pid_t> ids_in(const std::string& folder) {
  std::vector<pid_t> ids;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    if (const long id = std::strtol(entry->d_name, nullptr, 10); id > 0)
      ids.push_back(static_cast<pid_t>(id));
  }
  return ids;
}

// Any living thread will do. The first shows no memory once it has exited, though the others run on.
std::string status_of(pid_t process) {
  std::string status = base::try_read_file(fmt::format("/proc/{}/status", process)).value_or("");
  if (proc_field(status, "VmSize") > 0) return status;
  for (const pid_t thread : ids_in(fmt::format("/proc/{}/task", process))) {
    std::string other =
        base::try_read_file(fmt::format("/proc/{}/task/{}/status", process, thread)).value_or("");
    if (proc_field(other, "VmSize") > 0) return other;
  }
  return status;
}

std::uint64_t resident_bytes(const std::string& status) {
  return (proc_field(status, "RssAnon") + proc_field(status, "RssShmem")) * 1024;
}

ThreadTimes read_schedstat(const std::string& path) {
  const std::string figures = base::try_read_file(path).value_or("");
  char* second = nullptr;
  const double running = std::strtod(figures.c_str(), &second);
  return {running / 1e9, std::strtod(second, nullptr) / 1e9};
}

}  // namespace

std::uint64_t machine_memory_limit() { return base::physical_memory() / 4 * 3; }

std::uint64_t memory_limit(const Policy& policy) {
  if (policy.max_memory_bytes != 0) return policy.max_memory_bytes;
  const auto container = base::ControlGroups::of_this_process().memory_limit();
  return container ? *container / 2 : machine_memory_limit();
}

bool endangers_container(std::uint64_t held, std::uint64_t limit, std::uint64_t left) {
  // What a few threads can fill between two looks of the watchdog.
  constexpr std::uint64_t kReserveBytes = std::uint64_t{2} << 30;
  return left < std::min({held, limit / 4, kReserveBytes});
}

std::uint64_t own_data_bytes() { return proc_field(status_of(getpid()), "VmData") * 1024; }

std::uint64_t bytes_counted_once(const std::vector<pid_t>& processes) {
  std::uint64_t bytes = 0;
  for (const pid_t process : processes) {
    const std::string totals =
        base::try_read_file(fmt::format("/proc/{}/smaps_rollup", process)).value_or("");
    const std::uint64_t share = (proc_field(totals, "Pss_Anon") + proc_field(totals, "Pss_Shmem")) * 1024;
    bytes += share > 0 ? share : resident_bytes(status_of(process));
  }
  return bytes;
}

std::map<pid_t, ThreadTimes> thread_times(pid_t process) {
  std::map<pid_t, ThreadTimes> times;
  for (const pid_t thread : ids_in(fmt::format("/proc/{}/task", process)))
    times[thread] = read_schedstat(fmt::format("/proc/{}/task/{}/schedstat", process, thread));
  return times;
}

ThreadTimes own_thread_times() { return read_schedstat("/proc/thread-self/schedstat"); }

std::optional<std::uint64_t> available_bytes() {
  const std::uint64_t kilobytes =
      proc_field(base::try_read_file("/proc/meminfo").value_or(""), "MemAvailable");
  const auto in_container = base::ControlGroups::of_this_process().memory_left();
  if (kilobytes == 0) return in_container;
  return std::min(kilobytes * 1024, in_container.value_or(kilobytes * 1024));
}

std::vector<pid_t> all_processes() { return ids_in("/proc"); }

GroupUsage measure_group(pid_t group) {
  GroupUsage usage;
  for (const pid_t process : all_processes()) {
    if (getpgid(process) != group) continue;
    const std::string status = status_of(process);
    usage.processes.push_back(process);
    usage.memory_bytes += resident_bytes(status);
    usage.threads += static_cast<int>(proc_field(status, "Threads"));
  }
  return usage;
}

std::optional<Limit> exceeded_limit(const GroupUsage& usage, const Policy& policy) {
  if (usage.threads > policy.max_processes) return Limit::Processes;
  const std::uint64_t limit = memory_limit(policy);
  if (usage.memory_bytes > limit && bytes_counted_once(usage.processes) > limit) return Limit::Memory;
  const auto& container = base::ControlGroups::of_this_process();
  const auto left = container.memory_left();
  const auto endangers = [&](std::uint64_t held) {
    return endangers_container(held, base::usable_memory(), *left);
  };
  if (left && endangers(usage.memory_bytes) && endangers(bytes_counted_once(usage.processes)))
    return Limit::Room;
  return std::nullopt;
}

std::string describe(Limit limit, const Policy& policy) {
  if (limit == Limit::Processes) {
    return fmt::format("it ran more than {} processes and threads", policy.max_processes);
  }
  if (limit == Limit::Room) {
    return fmt::format("the {} of memory that this container or job may use were nearly full",
                       base::format_bytes(base::usable_memory()));
  }
  return fmt::format("it used more than {} of memory", base::format_bytes(memory_limit(policy)));
}

std::uint64_t count_oom_kills() {
  constexpr std::string_view kLabel = "\noom_kill ";
  const std::string counters = base::try_read_file("/proc/vmstat").value_or("");
  const std::size_t at = counters.find(kLabel);
  return at == std::string::npos ? 0 : std::strtoull(counters.c_str() + at + kLabel.size(), nullptr, 10);
}

// When one end of a pipe closes, the kernel signals the owner of the other. Both are armed, since a dying
// process closes them in no promised order.
GroupTether::GroupTether(pid_t group) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) base::throw_errno("cannot make a pipe");
  pipe_ = {base::UniqueFd(ends[0]), base::UniqueFd(ends[1])};
  for (const int end : ends) {
    // This fails if the group is gone already, and then there is nothing to kill.
    if (fcntl(end, F_SETOWN, -group) == 0 && fcntl(end, F_SETSIG, SIGKILL) == 0) fcntl(end, F_SETFL, O_ASYNC);
  }
}

}  // namespace winnow::sandbox
