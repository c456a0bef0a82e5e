#pragma once

#include "agent/session.hpp"

namespace winnow::mcp {

// The toolbox in MCP's shapes. Kernel ids last as long as this object does. Safe from many threads.
class ToolService {
 public:
  // `installation` has the problems that can be given by name.
  ToolService(agent::Tools& tools, judge::Options options, base::Installation installation);

  // The `tools` of tools/list.
  static Json list();
  // The result of tools/call. `name` must be in the catalogue. Throws Cancelled.
  Json call(const std::string& name, Json arguments, const judge::Progress& progress);

 private:
  agent::Answer answer_to(const std::string& name, Json arguments, const judge::Progress& progress);

  judge::Options options_;
  base::Installation installation_;
  agent::Kernels kernels_;
  agent::Session session_;
};

}  // namespace winnow::mcp
