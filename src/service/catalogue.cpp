#include "service/catalogue.hpp"

#include <set>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/words.hpp"

namespace winnow::service {
namespace {

const char* const kKernelParameters = R"({
  "kernel_code": {"type": "string", "description": "A whole Python file that defines ModelNew, or the function that the task names."},
  "kernel_id": {"type": "string", "description": "An earlier kernel, such as k2 or best, in place of kernel_code."},
  "note": {"type": "string", "maxLength": 4000, "description": "What you changed and why, in a sentence. It is kept with the kernel."},
  "parent": {"type": "string", "description": "The id of the kernel that a new one was made from."},
  "edits": {
    "type": "array",
    "description": "Replacements to make in that kernel, in order. Each old text must occur exactly once.",
    "items": {"type": "object", "properties": {"old": {"type": "string"}, "new": {"type": "string"}},
              "required": ["old", "new"], "additionalProperties": false}}})";

const char* const kFileParameter = R"({
  "type": "string", "description": "The path of such a file, in place of kernel_code."})";

const char* const kBaselineParameter = R"({
  "type": "string", "description": "What to time against: eager, compile, both, best, a kernel's id, or a kernel's path."})";

const char* const kCommandParameters = R"({
  "timing": {"type": "boolean"}, "raw": {"type": "boolean"}, "partial": {"type": "boolean"},
  "refresh": {"type": "boolean"}, "max_bytes": {"type": "integer", "minimum": 1, "maximum": 16777216},
  "since": {"type": "object", "required": ["name", "text"], "additionalProperties": false, "properties": {
    "name": {"type": "string"}, "text": {"type": "string"}, "folder": {"type": "string"}}}})";

}  // namespace

Json arguments_from_a_front(const ToolDefinition& tool) {
  Json schema = tool.parameters();
  schema["properties"] = tool.own_parameters;
  schema["properties"].update(Json::parse(kCommandParameters));
  return schema;
}

bool ToolDefinition::takes_baseline() const {
  return base::one_of(name, {kRunCorrectness, kProfileKernel, kTuneKernel, kSubmitKernel});
}

Json ToolDefinition::parameters(Caller caller) const {
  Json properties = takes_kernel() ? Json::parse(kKernelParameters) : Json::object();
  if (caller == Caller::User && takes_kernel()) properties["kernel_file"] = Json::parse(kFileParameter);
  if (caller == Caller::User && takes_baseline()) properties["baseline"] = Json::parse(kBaselineParameter);
  properties.update(own_parameters);
  return {{"type", "object"},
          {"properties", properties},
          {"required", required},
          {"additionalProperties", false}};
}

std::span<const ToolDefinition> catalogue() {
  const auto tools = all_tools();
  return {tools.begin(), std::ranges::find_if(tools, [](auto& tool) { return tool.description.empty(); })};
}

const ToolDefinition* find_tool(std::string_view name, std::span<const ToolDefinition> tools) {
  const auto found = std::ranges::find(tools, name, &ToolDefinition::name);
  return found == tools.end() ? nullptr : &*found;
}

std::vector<std::string> choose_tools(const std::vector<std::string>& choice) {
  std::vector<std::string> tools;
  for (const ToolDefinition& tool : catalogue()) {
    if (tool.is_for(Caller::Confined)) tools.push_back(tool.name);
  }
  std::set<std::string> chosen{kSubmitKernel};
  const std::string list = choice.empty() ? "all" : base::join(choice, ",");
  for (const std::string_view part : base::split(list, ',')) {
    const std::string word(base::trim(part));
    if (word == "all") {
      chosen.insert(tools.begin(), tools.end());
    } else if (word == "basic") {
      chosen.insert({kGetGpuSpecs, "compile_kernel", kRunCorrectness, "static_check"});
    } else if (std::ranges::count(tools, word) > 0) {
      chosen.insert(word);
    } else {
      throw base::UsageError("--tools takes all, basic or names of tools, not '{}'; did you mean '{}'?", word,
                             base::nearest(word, tools));
    }
  }
  std::erase_if(tools, [&](const std::string& name) { return !chosen.contains(name); });
  return tools;
}

}  // namespace winnow::service
