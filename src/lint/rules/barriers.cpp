#include <fmt/core.h>

#include <set>

#include "lint/kernel_reader.hpp"
#include "lint/rules/rules.hpp"

namespace winnow::lint {
namespace {

Finding divergent_barrier(const BarrierUse& barrier, const Fork& fork) {
  std::string cause;
  std::string remedy;
  switch (fork.kind) {
    case Fork::Kind::Branch:
      cause = fmt::format("the condition on line {} depends on the thread", fork.line);
      remedy = "Move the barrier out of the branch, and guard only the loads and stores.";
      break;
    case Fork::Kind::Loop:
      cause = fmt::format("the number of rounds of the loop on line {} depends on the thread", fork.line);
      remedy =
          "Give all threads the same rounds, as in `for (int base = 0; base < n; base += blockDim.x)`, and "
          "guard the work inside with `if (base + threadIdx.x < n)`.";
      break;
    case Fork::Kind::Return:
      cause = fmt::format("some return on line {}", fork.line);
      remedy =
          "Keep all threads until the last barrier: turn the return into a flag that guards loads and "
          "stores.";
      break;
    case Fork::Kind::Jump:
      cause = fmt::format("some take the jump on line {}", fork.line);
      remedy =
          "Turn the jump into a flag that guards the work, or decide for the whole block with "
          "__syncthreads_or.";
      break;
  }
  // A barrier does not wait for threads that have left the kernel.
  const char* risk = fork.kind == Fork::Kind::Return ? "The others may read" : "The block can hang, or read";
  return {Code::DivergentBarrier, Severity::Warning,
          fmt::format("not every thread of the block may reach `{}`, because {}. {} shared memory that the "
                      "missing threads never wrote",
                      barrier.name, cause, risk),
          barrier.line, remedy};
}

}  // namespace

std::optional<int> check_barriers(const NativeCode& code, Findings& findings) {
  DependenceGraph graph;
  KernelReader reader(code, graph);
  for (const NativeFunction& function : code.functions()) {
    if (function.is_kernel) reader.read_kernel(function);
  }
  const std::vector<std::optional<Fork>> causes = graph.find_causes();
  std::set<int> reported_forks;
  for (const BarrierUse& barrier : reader.barriers()) {
    const std::optional<Fork>& fork = causes[barrier.reached];
    if (fork && reported_forks.insert(fork->line).second)
      findings.push_back(divergent_barrier(barrier, *fork));
  }
  return reader.cut_at_line();
}

}  // namespace winnow::lint
