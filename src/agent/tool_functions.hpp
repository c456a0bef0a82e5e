// What each tool does. Toolbox has checked the arguments by the time that one of these is called.
#pragma once

#include "agent/recent.hpp"
#include "agent/tools.hpp"
#include "profile/profiler.hpp"

namespace winnow::agent {

// What one call leaves for later ones.
struct ToolMemory {
  Recent<judge::Evaluation> evaluations;  // So that a profile need not judge the kernel again.
  Recent<profile::Profile> profiles;      // The latest of each series.
};

struct ToolContext {
  judge::Judge& judge;
  ToolMemory& memory;
  const ToolRequest& request;
  const base::Source& kernel;
  const judge::Progress& progress;
};

ToolStatus status_of(judge::Verdict verdict);

ToolResult describe_problem(const ToolContext& context);
ToolResult get_gpu_specs(const ToolContext& context);
ToolResult compile_kernel(const ToolContext& context);
ToolResult run_correctness(const ToolContext& context);
ToolResult profile_kernel(const ToolContext& context);
ToolResult disassemble_kernel(const ToolContext& context);
ToolResult ert_roofline(const ToolContext& context);
ToolResult static_check(const ToolContext& context);
ToolResult tune_kernel(const ToolContext& context);
ToolResult submit_kernel(const ToolContext& context);

}  // namespace winnow::agent
