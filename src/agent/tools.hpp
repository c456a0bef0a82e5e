// How the loop, the MCP server and anyone else reach the tools. A request holds all that its tool needs, and
// both it and the result turn into plain JSON, so the tools may run in another process or on another machine.
#pragma once

#include <array>
#include <string>

#include "base/json.hpp"
#include "base/source_text.hpp"
#include "judge/judge.hpp"

namespace winnow::agent {

inline constexpr const char* kSubmitKernel = "submit_kernel";
inline constexpr const char* kRunCorrectness = "run_correctness";
inline constexpr const char* kProfileKernel = "profile_kernel";
inline constexpr const char* kTuneKernel = "tune_kernel";
// Not offered to models: it gives the first prompt its facts about the device and the inputs.
inline constexpr const char* kDescribeProblem = "describe_problem";

struct ToolRequest {
  std::string tool;
  Json arguments = Json::object();
  base::Source problem;  // Empty where the tool can do without.
  judge::Options options;
  bool hide_speedup = false;  // From the text. The JSON always has it.
  std::string series;         // A profile is compared with the previous one of the same series.
};

enum class ToolStatus {
  Ok,
  Failed,        // The kernel is at fault.
  BadCall,       // An unknown tool, or bad arguments.
  ProblemFault,  // The reference is at fault.
  MachineFault,  // Says nothing of the kernel.
};
constexpr auto names(ToolStatus) {
  return std::array{"ok", "failed", "bad_call", "problem_fault", "machine_fault"};
}

struct ToolResult {
  ToolStatus status = ToolStatus::Ok;
  std::string text;  // For a model or a person.
  Json result;
  Json evaluation;          // If the tool judged a kernel: that of `made_kernel`, or else of the request's.
  std::string made_kernel;  // The source of a kernel that the tool itself wrote.

  bool ok() const { return status == ToolStatus::Ok; }
};

Json to_json(const ToolRequest& request);
Json to_json(const ToolResult& result);
// These throw UsageError.
ToolRequest request_from_json(const Json& json);
ToolResult result_from_json(const Json& json);

class Tools {
 public:
  virtual ~Tools() = default;
  // Takes a kernel as `kernel_code` only: ids and edits are Session's job. Safe from many threads. Throws
  // Cancelled, and UsageError for bad options.
  virtual ToolResult call(const ToolRequest& request, const judge::Progress& progress) = 0;
};

}  // namespace winnow::agent
