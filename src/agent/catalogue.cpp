#include "agent/catalogue.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "agent/tool_functions.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"

namespace winnow::agent {
namespace {

const char* const kKernelParameters = R"({
  "kernel_code": {"type": "string", "description": "A whole Python file that defines ModelNew."},
  "kernel_id": {"type": "string", "description": "An earlier kernel, such as k2, in place of kernel_code."},
  "edits": {
    "type": "array",
    "description": "Replacements to make in that kernel, in order. Each old text must occur exactly once.",
    "items": {"type": "object", "properties": {"old": {"type": "string"}, "new": {"type": "string"}},
              "required": ["old", "new"], "additionalProperties": false}}})";

const char* const kTuneParameters = R"({
  "constants": {
    "type": "object",
    "description": "The values to try for each constant, such as {\"BLOCK\": [64, 128], \"UNROLL\": [1, 4]}.",
    "additionalProperties": {"type": "array", "items": {"type": ["number", "string", "boolean"]}}}})";

const char* const kDisassembleParameters = R"({
  "function": {"type": "string", "description": "List only the functions with this in their name."}})";

std::vector<ToolDefinition> define_tools() {
  return {
      {"get_gpu_specs", "The device's architecture, memory, bandwidth, peak rates and limits.",
       Needs::Nothing, true, get_gpu_specs},
      {"compile_kernel", "Builds a kernel and constructs its ModelNew, without calling forward.",
       Needs::KernelAndProblem, false, compile_kernel},
      {kRunCorrectness,
       "Builds a kernel, compares it with the reference on many inputs, and times it if it is right.",
       Needs::KernelAndProblem, false, run_correctness},
      {kProfileKernel, "Says what limits a right kernel, how much is left to gain, and what to try next.",
       Needs::KernelAndProblem, true, profile_kernel},
      {"disassemble_kernel", "A kernel's machine code, led by its instruction mix, access widths and spills.",
       Needs::KernelAndProblem, true, disassemble_kernel, Json::parse(kDisassembleParameters)},
      {"ert_roofline", "The bandwidths, throughputs and launch time that the device was measured to reach.",
       Needs::Nothing, true, ert_roofline},
      {"static_check", "Reads a kernel, without running it, for hazards and for breaches of the rules.",
       Needs::Kernel, true, static_check},
      {kTuneKernel,
       "Builds, checks and times every combination of values for constants that the kernel defines with "
       "#define, "
       "constexpr, const or a Python assignment. Gives a table, and the fastest as a new kernel.",
       Needs::KernelAndProblem,
       false,
       tune_kernel,
       Json::parse(kTuneParameters),
       {"constants"}},
      {kSubmitKernel, "Gives a kernel its final verdict, on inputs that no earlier check has used.",
       Needs::KernelAndProblem, false, submit_kernel},
  };
}

bool has_json_type(const Json& value, const Json& type) {
  if (type.is_array()) {
    return std::any_of(type.begin(), type.end(), [&](const Json& one) { return has_json_type(value, one); });
  }
  return type == value.type_name();
}

std::optional<std::string> mistake_in(const Json& schema, const Json& value, const std::string& place);

std::optional<std::string> mistake_in_object(const Json& schema, const Json& object,
                                             const std::string& place) {
  for (const Json& name : schema.value("required", Json::array())) {
    const auto found = object.find(name.get<std::string>());
    if (found == object.end() || found->is_null()) return fmt::format("{} must have {}", place, name.dump());
  }
  const Json properties = schema.value("properties", Json::object());
  for (const auto& item : object.items()) {
    const Json expected = properties.value(item.key(), schema.at("additionalProperties"));
    const std::string name = base::dump_json(base::shorten(item.key(), 80));
    if (!expected.is_object()) {
      std::vector<std::string> known;
      for (const auto& property : properties.items()) known.push_back(property.key());
      return fmt::format("{} cannot have {} (known: {})", place, name,
                         known.empty() ? "none" : base::join(known, ", "));
    }
    if (item.value().is_null()) continue;
    if (auto mistake = mistake_in(expected, item.value(), name)) return mistake;
  }
  return std::nullopt;
}

// As much of JSON Schema as the catalogue uses.
std::optional<std::string> mistake_in(const Json& schema, const Json& value, const std::string& place) {
  if (!has_json_type(value, schema.at("type"))) {
    return fmt::format("{} must be of type {}, not {}", place, schema["type"].dump(), value.type_name());
  }
  if (value.is_object()) return mistake_in_object(schema, value, place);
  if (value.is_array()) {
    for (const Json& element : value) {
      if (auto mistake = mistake_in(schema.at("items"), element, "each element of " + place)) return mistake;
    }
  }
  const Json choices = schema.value("enum", Json());
  if (choices.is_array() && std::find(choices.begin(), choices.end(), value) == choices.end()) {
    return fmt::format("{} must be one of {}", place, choices.dump());
  }
  return std::nullopt;
}

}  // namespace

llm::ToolSpec ToolDefinition::spec() const {
  Json properties = takes_kernel() ? Json::parse(kKernelParameters) : Json::object();
  properties.update(own_parameters);
  return {name,
          description,
          {{"type", "object"},
           {"properties", properties},
           {"required", required},
           {"additionalProperties", false}}};
}

const std::vector<ToolDefinition>& catalogue() {
  static const std::vector<ToolDefinition> kTools = define_tools();
  return kTools;
}

const ToolDefinition* find_tool(std::string_view name) {
  for (const ToolDefinition& tool : catalogue()) {
    if (tool.name == name) return &tool;
  }
  return nullptr;
}

std::vector<std::string> choose_tools(const std::vector<std::string>& choice) {
  std::vector<std::string> tools;
  for (const ToolDefinition& tool : catalogue()) tools.push_back(tool.name);
  std::set<std::string> chosen{kSubmitKernel};
  const std::string list = choice.empty() ? "all" : base::join(choice, ",");
  for (const std::string_view part : base::split(list, ',')) {
    const std::string word(base::trim(part));
    if (word == "all") {
      chosen.insert(tools.begin(), tools.end());
    } else if (word == "basic") {
      chosen.insert({"get_gpu_specs", "compile_kernel", kRunCorrectness, "static_check"});
    } else if (find_tool(word) != nullptr) {
      chosen.insert(word);
    } else {
      throw base::UsageError(
          fmt::format("--tools takes all, basic or names of tools, not '{}'; did you mean '{}'?", word,
                      base::nearest(word, tools)));
    }
  }
  std::erase_if(tools, [&](const std::string& name) { return !chosen.contains(name); });
  return tools;
}

std::optional<std::string> argument_mistake(const Json& schema, const Json& arguments) {
  return mistake_in(schema, arguments, "the arguments");
}

}  // namespace winnow::agent
