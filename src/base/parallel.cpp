#include "base/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <thread>
#include <vector>

namespace winnow::base {

int usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

void parallel_ranges(std::uint64_t count, std::uint64_t grain,
                     const std::function<void(std::uint64_t, std::uint64_t)>& work) {
  if (count < 2 * grain) return work(0, count);
  const std::uint64_t parts = std::min<std::uint64_t>(count / grain, usable_cores());
  const std::uint64_t size = (count + parts - 1) / parts;
  std::vector<std::jthread> threads;
  for (std::uint64_t begin = size; begin < count; begin += size) {
    threads.emplace_back(work, begin, std::min(begin + size, count));
  }
  work(0, size);
}

}  // namespace winnow::base
