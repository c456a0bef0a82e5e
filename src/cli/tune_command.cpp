#include "base/text.hpp"
#include "cli/judge_arguments.hpp"
#include "cli/kernel_file.hpp"
#include "cli/problem_argument.hpp"
#include "cli/tool_client.hpp"

namespace winnow::cli {
namespace {

// From "BLOCK=64,128" and the like.
Json constants_from(const std::vector<std::string>& words) {
  Json constants = Json::object();
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    if (equals == std::string::npos || constants.contains(name)) {
      throw base::UsageError("name each constant once, as in BLOCK=64,128,256; not '" + word + "'");
    }
    for (const std::string_view text : base::split(std::string_view(word).substr(equals + 1), ',')) {
      const auto value = base::parse_json(text);
      const bool plain = value && (value->is_number() || value->is_boolean()) && value->dump() == text;
      constants[name].push_back(plain ? *value : Json(text));
    }
  }
  return constants;
}

}  // namespace

int tune_command(const Context& context, Arguments& arguments) {
  ProblemAndCandidate files;
  std::vector<std::string> constants;
  std::string out_file;
  judge::Options options;
  files.declare(arguments);
  arguments.option("CONSTANTS", constants,
                   "NAME=VALUE,VALUE,... for a #define, a constexpr or a Python name");
  arguments.option("--out", out_file, "Write the fastest right variant to this file");
  declare_judge_arguments(arguments, options);
  if (!arguments.parse()) return kDone;

  const auto [problem, candidate] = files.read(context, &constants);
  if (constants.empty()) throw base::UsageError("constants are required, as in BLOCK=64,128,256");
  KernelFile out(out_file, problem.source.name);
  ToolClient client(context, {.spare_worker = true});
  const service::ToolResult result = client.call(
      {service::kTuneKernel, problem, candidate, options, {{"constants", constants_from(constants)}}},
      Context::progress);
  out.update(result.made_kernel);
  context.print(result.result, result.text + out.mention());
  return exit_status(result);
}

}  // namespace winnow::cli
