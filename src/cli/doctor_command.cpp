#include <fmt/core.h>
#include <unistd.h>

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "device/cuda/gpu.hpp"
#include "judge/judge.hpp"
#include "sandbox/process.hpp"

namespace winnow::cli {
namespace {

struct Checkup {
  std::string name;
  bool ok = false;
  std::string detail;  // What was found, or what is missing and how to get it.
  bool essential = false;
};

const base::Source kTinyProblem{"doctor", R"(import torch
class Model(torch.nn.Module):
    def forward(self, x):
        return x + x
def get_inputs():
    return [torch.randn(1024)]
)"};
const base::Source kTinyCandidate{"doctor", "class ModelNew(Model):\n    pass\n"};

Checkup check_program(const base::Installation& installation, const std::string& name,
                      const std::string& purpose, const std::string& fix) {
  auto path = base::find_program(name);
  const base::Path in_toolkit =
      base::Path(base::environment_variable("CUDA_HOME").value_or("/usr/local/cuda")) / "bin" / name;
  if (!path && std::filesystem::exists(in_toolkit)) path = in_toolkit;
  if (!path) return {name, false, fmt::format("not found, so {}. {}", purpose, fix)};
  const sandbox::Completion run = sandbox::run(installation, {.arguments = {*path, "--version"}});
  if (!run.succeeded())
    return {name, false, fmt::format("{} does not run, so {}. {}", path->string(), purpose, fix)};
  for (const std::string_view line : base::split(run.output, '\n')) {
    const std::size_t dot = line.find('.');
    if (dot != std::string_view::npos && dot > 0 &&
        std::isdigit(static_cast<unsigned char>(line[dot - 1])) != 0) {
      return {name, true, std::string(base::trim(line))};
    }
  }
  return {name, true, *path};
}

// A whole evaluation: only that shows whether PyTorch, the driver, the sandbox and the timer work together.
void check_device(judge::Judge& judge, const std::string& device, std::vector<Checkup>& checkups) {
  const judge::Evaluation evaluation =
      judge.evaluate(kTinyProblem, kTinyCandidate, {.device = device, .trials = 1}, Context::stage);
  const judge::Environment& found = evaluation.environment;
  if (!evaluation.timing) {
    const char* fix =
        device == "cpu"
            ? "Install PyTorch into this environment: pip install torch"
            : "Install a PyTorch built for a CUDA version no newer than the driver's (see nvidia-smi)";
    return checkups.push_back(
        {device, false, fmt::format("{}. {}", base::trim(evaluation.findings.at(0).message), fix), true});
  }
  checkups.push_back({device, true,
                      fmt::format("{}, PyTorch {}{}{}", found.device_name, found.torch,
                                  found.driver.empty() ? "" : ", driver for ", found.driver)});
  if (device == "cpu") return;
  const bool cupti = evaluation.timing->timer == "cupti";
  checkups.push_back(
      {"timer", cupti,
       cupti ? "CUPTI"
             : "events, because CUPTI is missing or held by a profiler. PyTorch's CUDA wheels bring it"});
}

std::vector<Checkup> examine(const base::Installation& installation) {
  judge::Judge judge(installation, {.spare_worker = false});
  std::vector<Checkup> checkups;
  check_device(judge, "cpu", checkups);
  try {
    for (int i = 0; i < device::count_gpus(); ++i) check_device(judge, fmt::format("cuda:{}", i), checkups);
  } catch (const base::MachineError& error) {
    checkups.push_back({"cuda", false, fmt::format("{}, so candidates run on the CPU", error.what())});
  }
  const std::string toolkit = "Install the CUDA toolkit, and put its bin folder on PATH or set CUDA_HOME";
  checkups.push_back(check_program(installation, "g++", "no extension can be built", "apt install g++"));
  checkups.push_back(check_program(installation, "nvcc", "no CUDA extension can be built", toolkit));
  checkups.push_back(
      check_program(installation, "ncu", "profiles have no hardware counters", "Install Nsight Compute"));
  checkups.push_back(check_program(installation, "compute-sanitizer", "--sanitize does nothing", toolkit));
  const std::string parameters = base::try_read_file("/proc/driver/nvidia/params").value_or("");
  if (geteuid() != 0 && parameters.find("RmProfilingAdminOnly: 1") != std::string::npos) {
    checkups.push_back(
        {"counters", false,
         "only root may read them. Load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0"});
  }
  for (const sandbox::Layer& layer : sandbox::probe_layers(installation)) {
    checkups.push_back({"sandbox: " + layer.name, layer.active, layer.detail});
  }
  return checkups;
}

class DoctorCommand final : public Command {
 public:
  Help help() const override {
    return {"doctor", "Say what this machine offers, what is missing and how to get it", "winnow doctor"};
  }
  void declare(Arguments& /*arguments*/) override {}

  int run(const Context& context) override {
    Json checks = Json::array();
    std::string text = fmt::format("winnow {}, with its build cache in {}\n", base::version(),
                                   base::cache_directory().string());
    int status = kDone;
    for (const Checkup& checkup : examine(context.installation)) {
      checks.push_back({{"name", checkup.name}, {"ok", checkup.ok}, {"detail", checkup.detail}});
      text += fmt::format("{:<8}{:<22}{}\n", checkup.ok ? "ok" : "missing", checkup.name, checkup.detail);
      if (checkup.essential && !checkup.ok) status = kMachineFailed;
    }
    context.print({{"version", base::version()}, {"cache", base::cache_directory()}, {"checks", checks}},
                  text);
    return status;
  }
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<DoctorCommand>(); }

}  // namespace winnow::cli
