#include "judge/loaded_candidate.hpp"

#include "base/names.hpp"
#include "compile/diagnostics.hpp"

namespace winnow::judge {
namespace {

std::unique_ptr<SandboxedWorker> start_examined(WorkerPool& workers, const device::Specs& device,
                                                const Options& options, const ToolHost* host) {
  if (options.ranks > 1)
    throw failure(Verdict::InfrastructureError, Code::MachineFailed,
                  "the profiler's tools follow one process, not several ranks");
  const sandbox::Policy policy = workers.policy(device, options);
  if (host == nullptr)
    return std::make_unique<SandboxedWorker>(workers, workers.parent(), device, policy, false);
  host->parent()->facts();
  return std::make_unique<SandboxedWorker>(workers, host->parent(), device, host->admit(policy), false);
}

template <typename Step>
auto distrusting(const Step& step) {
  try {
    return step();
  } catch (const Json::exception& error) {
    throw failure(Verdict::Crashed, Code::Crash,
                  std::string("the process sent a malformed answer: ") + error.what());
  }
}

}  // namespace

Examination::Examination(WorkerPool& workers, WarmProblem& session, const DrawPlan& plan,
                         const base::Source& candidate, const Options& options, const ToolHost* host)
    : station_(session.reference(), start_examined(workers, session.reference().device(),
                                                   session.with_problem_files(options), host)),
      tolerance_(options) {
  runner().load_problem(session.reference().problem(), options);
  distrusting([&] {
    runner().load_candidate(candidate, {});
    station_.instance(plan, 0);
  });
}

Json Examination::probe(ProbeKind how, const Expectation& draw) {
  return distrusting([&] { return station_.probe(base::name_of(how), draw, tolerance_); });
}

int candidate_line(const std::vector<BuiltExtension>& extensions, const base::Source& candidate,
                   std::string_view kernel, std::string_view file, int line) {
  const std::string name = base::Path(file).filename();
  if (name == "candidate.py") return line;  // Triton's kernels.
  for (const BuiltExtension& extension : extensions) {
    const auto request = compile::read_request(*extension.request);
    const compile::File* source = request ? request->find(name) : nullptr;
    // Every extension has a cuda.cu.
    if (source != nullptr &&
        (extensions.size() == 1 || source->text.find(bare_kernel_name(kernel)) != std::string::npos))
      return compile::line_in_candidate({source, line}, candidate);
  }
  return 0;
}

std::string_view bare_kernel_name(std::string_view name) {
  for (const std::string_view scope : {"(anonymous namespace)::", "<unnamed>::", "unnamed>::"}) {
    const std::size_t at = name.find(scope);
    if (at != std::string_view::npos && at <= name.find_first_of("<(")) name.remove_prefix(at + scope.size());
  }
  name = name.substr(0, name.find_first_of("<("));
  return name.substr(name.find_last_of(": ") + 1);
}

}  // namespace winnow::judge
