#include "judge/hardware.hpp"

#include "base/text.hpp"
#include "base/words.hpp"
#include "device/hardware_names.hpp"
#include "problem/solution.hpp"
#include "problem/suite_task.hpp"

namespace winnow::judge {
namespace {

// The libraries say only that something is not supported.
bool lacks_fp4_products(const Failure& failed, const device::Specs& device, const problem::Problem& problem) {
  constexpr int kBlackwell = 10;
  return failed.finding.code == Code::ReferenceFailed && (!device.gpu || device.gpu->major < kBlackwell) &&
         base::contains(failed.finding.message, "scaled_mm") &&
         base::contains(problem.source.text, "float4_e2m1");
}

}  // namespace

Failure with_hardware_in_mind(Failure failed, const device::Specs& device, const problem::Problem& problem,
                              const base::Source& candidate) {
  std::string file = problem.source.name;
  std::vector<std::string> names;
  const Code code = failed.finding.code;
  if (failed.verdict == Verdict::ProblemError && code != Code::BadBaseline) {
    if (const auto task = problem::task_in(problem.source)) names = task->gpus;
    if (lacks_fp4_products(failed, device, problem)) names = {"Blackwell (it multiplies in fp4)"};
  } else if (code == Code::CompileError || code == Code::Exception || code == Code::DeviceFault) {
    // Only a user's files count. A model could otherwise write such a line, and never be blamed.
    const auto solution =
        candidate.name.ends_with(".py") ? std::nullopt : problem::solution_of(candidate.text);
    if (solution && problem.entry.are_functions()) names = solution->hardware;
    if (solution && solution->needs_gpu && !device.gpu) names = {"a GPU"};
    file = candidate.name;
  }
  if (device::is_among_hardware(device, names)) return failed;
  const std::string cause = fmt::format("{} is for {}, and the device is {}", file,
                                        base::shorten(base::join(names, " or "), 200), device.name);
  if (failed.verdict != Verdict::ProblemError) {
    return failure(Verdict::InfrastructureError, Code::MissingHardware,
                   cause + ". Here it fails: " + failed.finding.message, "judge it on that hardware");
  }
  failed.finding.message += "\n" + cause;
  return failed;
}

}  // namespace winnow::judge
