// No OpenMP runtime is linked. A wheel would have to carry its own copy, whose threads would then compete
// with PyTorch's for the cores. So this calls the one function that `#pragma omp parallel` compiles to, in
// whichever runtime the process has. LLVM's and Intel's offer it too.
#include "ops/cpu/tasks.hpp"

#include <atomic>

#include "base/parallel.hpp"
#include "base/shared_library.hpp"

namespace winnow::ops::cpu {
namespace {

using RunTeam = void(void (*body)(void*), void* data, unsigned threads, unsigned flags);

RunTeam* find_openmp() {
  constexpr const char* kName = "GOMP_parallel";
  if (void* loaded = dlsym(RTLD_DEFAULT, kName)) return reinterpret_cast<RunTeam*>(loaded);
  return base::SharedLibrary{"libgomp.so.1"}.find<RunTeam>(kName);
}

struct TaskQueue {
  const std::function<void(std::int64_t)>& work;
  std::int64_t tasks;
  std::atomic<std::int64_t> next = 0;

  void drain() {
    for (std::int64_t task = next++; task < tasks; task = next++) work(task);
  }
};

}  // namespace

void share_tasks(int threads, std::int64_t tasks, const std::function<void(std::int64_t)>& work) {
  static RunTeam* const kRunTeam = find_openmp();
  TaskQueue queue{work, tasks};
  if (kRunTeam == nullptr)
    return base::parallel_ranges(threads, 1,
                                 [&](std::uint64_t /*begin*/, std::uint64_t /*end*/) { queue.drain(); });
  // Even for few tasks: a team of another size than the last one would make the pool end or start threads.
  kRunTeam([](void* shared) { static_cast<TaskQueue*>(shared)->drain(); }, &queue, threads, 0);
}

}  // namespace winnow::ops::cpu
