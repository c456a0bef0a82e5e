#pragma once

#include <algorithm>
#include <cstdint>

#include "base/parallel.hpp"

namespace winnow::ops::cpu {

// How many tasks to make of a job that touches `bytes`. Several for each thread even out their speeds.
inline std::int64_t task_count(int threads, std::int64_t bytes) {
  constexpr std::int64_t kSmallestTask = 64 << 10;
  constexpr std::int64_t kTasksPerThread = 8;
  return threads <= 1 ? 1 : std::clamp<std::int64_t>(bytes / kSmallestTask, 1, threads * kTasksPerThread);
}

// Where task number `task` starts, if `total` is divided evenly.
inline std::int64_t share_start(std::int64_t total, std::int64_t task, std::int64_t tasks) {
  return total / tasks * task + total % tasks * task / tasks;
}

// Calls work(task) for every task. PyTorch uses OpenMP too, so the two share one pool of threads.
template <typename Work>
void run_tasks(int threads, std::int64_t tasks, const Work& work) {
  if (tasks == 1) return work(0);
#ifdef _OPENMP
    // A team of another size than the last one would make the pool end or start threads.
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (std::int64_t task = 0; task < tasks; ++task) work(task);
#else
  base::parallel_ranges(tasks, (tasks + threads - 1) / threads, [&](std::uint64_t begin, std::uint64_t end) {
    for (std::uint64_t task = begin; task < end; ++task) work(task);
  });
#endif
}

}  // namespace winnow::ops::cpu
