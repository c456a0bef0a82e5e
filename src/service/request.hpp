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
inline constexpr const char* kDescribeProblem = "describe_problem";
inline constexpr const char* kListKernels = "list_kernels";
inline constexpr const char* kGetKernel = "get_kernel";
// No model is offered these.
inline constexpr const char* kAuditProblem = "audit_problem";
inline constexpr const char* kReportProfile = "report_profile";
inline constexpr const char* kProblemFacts = "problem_facts";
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
  std::vector<base::Path> stores = {base::working_folder() / kDefaultStore};
  base::Source opponent = {};  // If it has text, it takes the place of the options' baseline.
  WINNOW_FIELDS(tool, problem, kernel, options, arguments, hide_speedup, series, stores, opponent)
};

// The request's options, with what the judge takes from its other fields.
judge::Options options_to_judge(const ToolRequest& request);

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

struct MadeVariant {
  std::string label;  // "BLOCK=64 UNROLL=4"
  std::string code;
  Json evaluation;
  WINNOW_FIELDS(label, code, evaluation)
};

struct ToolResult {
  ToolStatus status = ToolStatus::Ok;
  std::string text;  // For a model or a person.
  Json result;       // Null if the tool came to none.
  // If the tool judged a kernel: that of `made_kernel`, or else of the request's.
  std::optional<judge::Evaluation> evaluation;
  std::string made_kernel;            // The source of a kernel that the tool itself wrote.
  std::vector<MadeVariant> variants;  // All that it wrote and judged.
  std::vector<std::string> notices;   // What `text` says and `result` does not.
  bool interrupted = false;           // It was cancelled, and gives what it had.
  WINNOW_FIELDS(status, text, result, evaluation, made_kernel, variants, notices, interrupted)
  bool was_retried = false;  // By the tools themselves, so a fault of the machine is their last word.

  bool ok() const { return status == ToolStatus::Ok; }
  // Neither the problem nor the machine stood in its way.
  bool has_verdict() const { return evaluation && (ok() || status == ToolStatus::Failed); }
  void add_notice(std::string notice);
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
