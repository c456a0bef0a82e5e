// What only the Python process around winnow can do. The extension module fills this in as it is loaded.
#pragma once

#include "service/request.hpp"

namespace winnow::service {

struct Cluster {
  std::unique_ptr<Tools> tools;  // Calls of one series go to one device while that lives.
  int devices = 0;               // When it was joined.
  bool on_gpus = false;
};

// These throw UsageError and MachineError.
struct Host {
  // `device` is "cpu", "cuda", or empty for GPUs if the cluster has any.
  Cluster (*join_cluster)(const std::string& address, const std::string& device,
                          const std::optional<judge::Confinement>& confinement) = nullptr;
  // Runs the server of winnow._server until a signal ends it. `settings` are the JSON of its Settings.
  void (*serve_http)(const std::string& settings) = nullptr;
  std::string (*torch_version)() = nullptr;
};

inline Host& host() {
  static Host the_host;
  return the_host;
}

}  // namespace winnow::service
