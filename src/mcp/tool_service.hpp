#pragma once

#include "service/kernel_tracker.hpp"
#include "service/record.hpp"

namespace winnow::mcp {

// What holds for a call that does not say otherwise.
struct Defaults {
  judge::Options options;
  std::string problem;  // A workspace's. Without one, each call has to name its own.
  std::string backend;
  // A confined one names no file, and gives a problem by its text or as the name of a shipped one.
  service::Caller caller = service::Caller::User;
  bool is_remote = false;  // Then the tools cannot write files here.
};

// The toolbox in MCP's shapes. Its kernels are those of the store. Safe from many threads.
class ToolService {
 public:
  // `installation` has the problems that can be given by name.
  ToolService(service::Tools& tools, store::Store& store, Defaults defaults, base::Installation installation);

  service::Caller caller() const { return defaults_.caller; }
  // The `tools` of tools/list.
  Json list() const;
  // The result of tools/call. `name` must be in the catalogue. Throws Cancelled.
  Json call(const std::string& name, Json arguments, const judge::Progress& progress);

 private:
  Json input_schema(const service::ToolDefinition& tool) const;
  // Takes the problem's arguments out. Throws UsageError.
  problem::Problem take_problem(const service::ToolDefinition& tool, Json& arguments) const;
  service::Answer answer_to(const std::string& name, Json arguments, const judge::Progress& progress);

  const Defaults defaults_;
  const base::Installation installation_;
  const store::Store& store_;
  service::Record record_;
  service::KernelTracker kernels_;
};

}  // namespace winnow::mcp
