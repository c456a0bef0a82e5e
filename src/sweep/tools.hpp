// The toolbox with a judge of its own, in this process or on a cluster.
#pragma once

#include <memory>

#include "agent/tools.hpp"
#include "sweep/host.hpp"

namespace winnow::sweep {

// Two tools that no model is offered. `winnow eval` on the arguments `name` and `text`:
inline constexpr const char* kEvaluate = "evaluate";
// The device, its driver, and the versions of PyTorch and winnow:
inline constexpr const char* kDescribeMachine = "describe_machine";

// `hidden` is as in ClusterSettings.
std::unique_ptr<agent::Tools> local_tools(const base::Installation& installation, const std::string& hidden);
std::unique_ptr<agent::Tools> cluster_tools(Cluster cluster);

}  // namespace winnow::sweep
