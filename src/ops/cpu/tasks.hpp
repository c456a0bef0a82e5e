#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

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

// Calls work(task) for every task, on the threads of the OpenMP runtime that PyTorch uses.
void share_tasks(int threads, std::int64_t tasks, const std::function<void(std::int64_t)>& work);

template <typename Work>
void run_tasks(int threads, std::int64_t tasks, const Work& work) {
  if (tasks == 1) return work(0);
  share_tasks(threads, tasks, std::cref(work));
}

}  // namespace winnow::ops::cpu
