// Which tools there are. Each is defined once, in tools.cpp.
#pragma once

#include <optional>
#include <span>

#include "service/request.hpp"

namespace winnow::service {

class Shelf;
struct ToolState;

enum class Needs { Nothing, Problem, Kernel, KernelAndProblem };

enum class Caller {
  Confined,  // A model that is being measured or trained. It names no file, and does not choose its baseline.
  User,      // A coding agent, which has its user's files anyway.
};

struct ToolDefinition {
  std::string name;
  ToolResult (*run)(ToolState&, const ToolRequest&, const judge::Progress&) = nullptr;
  // The rest is for the tools that models are offered.
  std::string description;
  Needs needs = Needs::Nothing;
  bool dispensable = false;              // A run can go on when the machine cannot serve this tool.
  Json own_parameters = Json::object();  // Besides those that name the kernel.
  std::vector<std::string> required;
  ToolResult (*look)(Shelf&, const ToolRequest&) = nullptr;  // In place of `run`.
  bool writes_files = false;

  bool takes_kernel() const { return needs == Needs::Kernel || needs == Needs::KernelAndProblem; }
  bool takes_baseline() const;
  bool is_for(Caller caller) const { return !writes_files || caller == Caller::User; }
  Json parameters(Caller caller = Caller::Confined) const;  // A JSON Schema.
};

std::span<const ToolDefinition> all_tools();
// Those that a model may be offered.
std::span<const ToolDefinition> catalogue();
// Null if there is none of that name.
const ToolDefinition* find_tool(std::string_view name, std::span<const ToolDefinition> tools = catalogue());

// The tools for a confined model that `choice` names, one by one or as "all" or "basic", in the catalogue's
// order. submit_kernel is always among them. Throws UsageError.
std::vector<std::string> choose_tools(const std::vector<std::string>& choice);

// What is wrong with a call's arguments, in words for the model. First drops those that are null, which
// stands for one left out.
std::optional<std::string> argument_mistake(const Json& schema, Json& arguments);

// The schema of a request's arguments: the tool's own, and those that only a command gives.
Json arguments_from_a_front(const ToolDefinition& tool);

// What kAuditProblem answers.
ToolResult audit_result(const std::string& name, const judge::ProblemReport& report);

}  // namespace winnow::service
