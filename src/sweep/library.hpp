// The tools as the Python API uses them: JSON text in, JSON text out. All of it throws UsageError,
// MachineError and Cancelled, and is safe from many threads.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/installation.hpp"
#include "sweep/host.hpp"

namespace winnow::sweep {

class Library {
 public:
  Library(const base::Installation& installation, const std::string& hidden);
  explicit Library(Cluster cluster);
  ~Library();

  // From a ToolRequest to a ToolResult. A fault of the machine is retried. A request with a series may name
  // that series' earlier kernels by id, if `remember` is set.
  std::string call(std::string_view request, bool remember);
  // Drops the kernels of a series.
  void forget(const std::string& series);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

void check_options(std::string_view options);
// The name, description and parameters of each tool that `choice` names, as `--tools` does.
std::string tool_schemas(const std::string& choice);

}  // namespace winnow::sweep
