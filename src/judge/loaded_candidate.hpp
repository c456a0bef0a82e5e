#pragma once

#include "judge/warm/warm_problem.hpp"
#include "judge/workers/tool_host.hpp"

namespace winnow::judge {

enum class ProbeKind {
  Once,     // One call, on inputs that each have an allocation of their own.
  Counted,  // One such call, and then one with the profiler on.
  Threads,  // Calls for a while, and answers how many threads were busy.
};
constexpr auto names(ProbeKind) { return std::array{"once", "counted", "threads"}; }

// A candidate in a worker of its own, to be looked at rather than judged. Throws Failure.
class Examination {
 public:
  // With a host, the worker runs under its tool.
  Examination(WorkerPool& workers, WarmProblem& session, const DrawPlan& plan, const base::Source& candidate,
              const Options& options, const ToolHost* host = nullptr);

  Json probe(ProbeKind how, const Expectation& draw);
  SandboxedWorker& runner() { return station_.runner(); }

 private:
  SandboxedModel station_;
  Tolerance tolerance_;
};

// The line of the candidate's file that a tool means by `file` and `line` of `kernel`. 0 if there is none.
int candidate_line(const std::vector<BuiltExtension>& extensions, const base::Source& candidate,
                   std::string_view kernel, std::string_view file, int line);

// "scale" for "void ops::scale<float>(float*, int)".
std::string_view bare_kernel_name(std::string_view name);

}  // namespace winnow::judge
