#include "doctor/doctor.hpp"

#include <fmt/core.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "device/cuda/gpu.hpp"
#include "judge/judge.hpp"
#include "sandbox/policy.hpp"

namespace winnow::doctor {
namespace {

const base::Source kTinyProblem{"doctor", R"(import torch
class Model(torch.nn.Module):
    def forward(self, x):
        return x + x
def get_inputs():
    return [torch.randn(1024)]
)"};
const base::Source kTinyCandidate{"doctor", "class ModelNew(Model):\n    pass\n"};

// Only a whole evaluation shows whether PyTorch, the driver, the sandbox and the timer work together.
Checkups check_device(judge::Judge& judge, const std::string& device, const judge::Progress& progress) {
  const auto options = judge::options_of(judge::ProblemOptions{device}, judge::DrawOptions{.trials = 1});
  const judge::Evaluation evaluation = judge.evaluate({kTinyProblem}, kTinyCandidate, options, progress);
  const judge::Environment& found = evaluation.environment;
  if (!evaluation.timing) {
    const char* fix =
        device == "cpu"
            ? "Install PyTorch into this environment: pip install torch"
            : "See whether nvidia-smi shows free memory, and whether this PyTorch supports the GPU";
    return {{device, false, fmt::format("{}. {}", base::trim(evaluation.findings.at(0).message), fix), true}};
  }
  const Checkup works{device, true,
                      fmt::format("{}, PyTorch {}{}{}", found.device_name, found.torch,
                                  found.driver.empty() ? "" : ", driver for ", found.driver)};
  if (device == "cpu") return {works};
  const bool cupti = evaluation.timing->timer == "cupti";
  return {works,
          {"timer", cupti,
           cupti ? "CUPTI"
                 : "events, because CUPTI is missing or held by a profiler. PyTorch's CUDA wheels bring it"}};
}

}  // namespace

Checkups check_machine(const base::Installation& installation, const judge::Progress& progress) {
  judge::Judge judge(installation, {.spare_worker = false});
  const Machine machine = gather_facts(installation, backend_modules());
  Checkups all = check_device(judge, "cpu", progress);
  const auto add = [&all](const Checkups& more) { all.insert(all.end(), more.begin(), more.end()); };
  if (const auto obstacle = find_gpu_obstacle(machine)) {
    all.push_back(*obstacle);
  } else {
    try {
      for (int i = 0; i < device::count_gpus(); ++i)
        add(check_device(judge, fmt::format("cuda:{}", i), progress));
    } catch (const base::MachineError& error) {
      all.push_back({"cuda", false, fmt::format("{}, so candidates run on the CPU", error.what())});
    }
  }
  add(check_tools(machine));
  add(check_backends(machine));
  for (const sandbox::Layer& layer : sandbox::probe_layers(installation))
    all.push_back({"sandbox: " + layer.name, layer.active, layer.detail});
  return all;
}

std::optional<std::string> find_backend_obstacle(const base::Installation& installation,
                                                 const std::string& backend, bool on_gpu) {
  for (const Checkup& checkup : check_backends(gather_facts(installation, backend_modules()))) {
    if (checkup.name != "backend: " + backend) continue;
    if (!checkup.ok) return checkup.detail;
    if (on_gpu == (backend == "cpp")) return on_gpu ? "it needs --device cpu" : "it needs --device cuda";
  }
  return std::nullopt;
}

}  // namespace winnow::doctor
