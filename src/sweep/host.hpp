// What only the Python process around winnow can do. The extension module fills this in as it is loaded.
#pragma once

#include <functional>
#include <string>

namespace winnow::sweep {

struct Cluster {
  // From a ToolRequest to a ToolResult, both as JSON text. Calls of one series go to one device while that
  // lives. Safe from many threads. Throws UsageError, MachineError and Cancelled.
  std::function<std::string(const std::string& request, const std::string& series)> call;
  int devices = 0;  // When it was joined.
};

struct ClusterSettings {
  std::string address;
  std::string device;  // "cpu", "cuda", or empty for GPUs if the cluster has any.
  std::string hidden;  // A folder that no candidate may read. May be empty.
};

// These throw UsageError and MachineError.
struct Host {
  std::function<Cluster(const ClusterSettings&)> join_cluster;
  std::function<std::string()> torch_version;
};

inline Host& host() {
  static Host the_host;
  return the_host;
}

}  // namespace winnow::sweep
