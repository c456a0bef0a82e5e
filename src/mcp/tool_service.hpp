#pragma once

#include "service/kernel_tracker.hpp"

namespace winnow::mcp {

// The toolbox in MCP's shapes. Kernel ids last as long as this object does. Safe from many threads.
class ToolService {
 public:
  // `installation` has the problems that can be given by name.
  ToolService(service::Tools& tools, judge::Options options, base::Installation installation);

  // The `tools` of tools/list.
  static Json list();
  // The result of tools/call. `name` must be in the catalogue. Throws Cancelled.
  Json call(const std::string& name, Json arguments, const judge::Progress& progress);

 private:
  service::Answer answer_to(const std::string& name, Json arguments, const judge::Progress& progress);

  judge::Options options_;
  base::Installation installation_;
  service::KernelTracker kernels_;
};

}  // namespace winnow::mcp
