// The one form in which every front asks for work. A request holds all that its tool needs, and both it and
// the result turn into plain JSON, so the tools may run in another process or on another machine.
#pragma once

#include <array>
#include <string>

#include "base/json.hpp"
#include "judge/judge.hpp"

namespace winnow::service {

inline constexpr const char* kGetGpuSpecs = "get_gpu_specs";
inline constexpr const char* kRunCorrectness = "run_correctness";
inline constexpr const char* kProfileKernel = "profile_kernel";
inline constexpr const char* kDisassembleKernel = "disassemble_kernel";
inline constexpr const char* kTuneKernel = "tune_kernel";
inline constexpr const char* kSubmitKernel = "submit_kernel";
// No model is offered these.
inline constexpr const char* kAuditProblem = "audit_problem";
inline constexpr const char* kReportProfile = "report_profile";
inline constexpr const char* kDescribeProblem = "describe_problem";
inline constexpr const char* kDescribeMachine = "describe_machine";

inline constexpr const char* kDefaultStore = ".winnow";
inline constexpr const char* kNamelessKernel = "candidate.py";

struct ToolRequest {
  std::string tool;
  problem::Problem problem;  // This and the kernel are empty where the tool can do without.
  base::Source kernel;
  judge::Options options;
  Json arguments = Json::object();  // The tool's own.
  bool hide_speedup = false;        // From the text. The JSON always has it.
  std::string series;               // A profile is compared with the previous one of the same series.
  // What no candidate may read. Absolute, since the tools may have another current folder than the front.
  std::vector<base::Path> stores = {std::filesystem::absolute(kDefaultStore)};
  WINNOW_FIELDS(tool, problem, kernel, options, arguments, hide_speedup, series, stores)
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
  Json result;       // Null if the tool came to none.
  // If the tool judged a kernel: that of `made_kernel`, or else of the request's.
  std::optional<judge::Evaluation> evaluation;
  std::string made_kernel;  // The source of a kernel that the tool itself wrote.
  WINNOW_FIELDS(status, text, result, evaluation, made_kernel)

  bool ok() const { return status == ToolStatus::Ok; }
};

// With the options' paths made absolute.
Json to_json(ToolRequest request);
Json to_json(const ToolResult& result);
// These throw UsageError.
ToolRequest request_from_json(const Json& json);
ToolResult result_from_json(const Json& json);

class Tools {
 public:
  virtual ~Tools() = default;
  // Trusts the arguments: those of a model go through KernelTracker first. Safe from many threads. Throws
  // Cancelled, and UsageError for bad options.
  virtual ToolResult call(const ToolRequest& request, const judge::Progress& progress) = 0;
};

// Calls a tool, and again a few times if the machine is at fault.
ToolResult call_with_retries(Tools& tools, const ToolRequest& request, const judge::Progress& progress);

}  // namespace winnow::service
