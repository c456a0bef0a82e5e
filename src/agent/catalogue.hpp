// The one definition of each tool.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/tools.hpp"
#include "llm/model.hpp"

namespace winnow::agent {

struct ToolContext;

enum class Needs { Nothing, Kernel, KernelAndProblem };

struct ToolDefinition {
  std::string name;
  std::string description;
  Needs needs = Needs::Nothing;
  // A run can go on when the machine cannot serve this tool.
  bool dispensable = false;
  ToolResult (*run)(const ToolContext&) = nullptr;
  Json own_parameters = Json::object();  // Besides those that name the kernel.
  std::vector<std::string> required;

  bool takes_kernel() const { return needs != Needs::Nothing; }
  llm::ToolSpec spec() const;
};

// Those that a model may be offered.
const std::vector<ToolDefinition>& catalogue();
// Null if there is none of that name.
const ToolDefinition* find_tool(std::string_view name);

// The tools that `choice` names, one by one or as "all" or "basic", in the catalogue's order. submit_kernel
// is always among them. Throws UsageError.
std::vector<std::string> choose_tools(const std::vector<std::string>& choice);

// What is wrong with a call's arguments, in words for the model. Null stands for an argument left out.
std::optional<std::string> argument_mistake(const Json& schema, const Json& arguments);

}  // namespace winnow::agent
