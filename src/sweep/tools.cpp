#include "sweep/tools.hpp"

#include "agent/tool_functions.hpp"
#include "agent/toolbox.hpp"
#include "base/errors.hpp"
#include "device/specs.hpp"

namespace winnow::sweep {
namespace {

using agent::ToolRequest;
using agent::ToolResult;
using agent::ToolStatus;

class LocalTools final : public agent::Tools {
 public:
  LocalTools(const base::Installation& installation, judge::JudgeSettings settings)
      : judge_(installation, std::move(settings)), torch_(host().torch_version()) {}

  ToolResult call(const ToolRequest& request, const judge::Progress& progress) override {
    try {
      if (request.tool == kEvaluate) return evaluate(request, progress);
      if (request.tool == kDescribeMachine) return describe_machine(request);
    } catch (const base::MachineError& error) {
      return {ToolStatus::MachineFault, error.what()};
    }
    return toolbox_.call(request, progress);
  }

 private:
  ToolResult evaluate(const ToolRequest& request, const judge::Progress& progress) {
    const base::Source candidate{request.arguments.value("name", ""), request.arguments.value("text", "")};
    const judge::Evaluation evaluation =
        judge_.evaluate({request.problem}, candidate, request.options, progress);
    return {agent::status_of(evaluation.verdict), judge::render(evaluation), judge::to_json(evaluation)};
  }

  ToolResult describe_machine(const ToolRequest& request) const {
    const device::Specs specs = device::query_specs(device::resolve_device(request.options.device));
    return {ToolStatus::Ok,
            specs.name,
            {{"device", specs.id.name()},
             {"device_name", specs.name},
             {"driver", specs.gpu ? Json(specs.gpu->driver) : Json()},
             {"torch", torch_},
             {"winnow", base::version()}}};
  }

  judge::Judge judge_;
  agent::Toolbox toolbox_{judge_};
  std::string torch_;
};

class ClusterTools final : public agent::Tools {
 public:
  explicit ClusterTools(Cluster cluster) : cluster_(std::move(cluster)) {}

  ToolResult call(const ToolRequest& request, const judge::Progress& /*progress*/) override {
    try {
      const auto answer =
          base::parse_json(cluster_.call(base::dump_json(agent::to_json(request)), request.series));
      if (answer) return agent::result_from_json(*answer);
      return {ToolStatus::MachineFault, "a node's answer is not JSON: " + answer.error().message};
    } catch (const base::MachineError& error) {
      return {ToolStatus::MachineFault, error.what()};
    }
  }

 private:
  Cluster cluster_;
};

}  // namespace

std::unique_ptr<agent::Tools> local_tools(const base::Installation& installation, const std::string& hidden) {
  judge::JudgeSettings settings;
  if (!hidden.empty()) settings.hidden.emplace_back(hidden);
  return std::make_unique<LocalTools>(installation, std::move(settings));
}

std::unique_ptr<agent::Tools> cluster_tools(Cluster cluster) {
  return std::make_unique<ClusterTools>(std::move(cluster));
}

}  // namespace winnow::sweep
