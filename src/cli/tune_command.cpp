#include <cmath>

#include "base/text.hpp"
#include "cli/kernel_arguments.hpp"
#include "cli/kernel_file.hpp"
#include "service/variants.hpp"

namespace winnow::cli {
namespace {

// From "BLOCK=64,128" and the like.
Json constants_from(const std::vector<std::string>& words) {
  Json constants = Json::object();
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    if (equals == std::string::npos)
      throw base::UsageError("'{}' has no values: write BLOCK=64,128,256 or A/B=1/2,3/4, with no spaces",
                             word);
    if (constants.contains(name)) throw base::UsageError("{} is named twice", name);
    for (const std::string_view text : base::split(std::string_view(word).substr(equals + 1), ','))
      constants[name].push_back(service::value_from_text(text));
  }
  return constants;
}

}  // namespace

int tune_command(const Context& context, Arguments& arguments) {
  ToolClient client(context, {.spare_worker = true});
  KernelArguments kernel(client);
  std::vector<std::string> constants;
  std::string out_file;
  std::optional<double> max_seconds;
  kernel.declare_files(arguments);
  arguments.option(
      "CONSTANTS", constants,
      "NAME=VALUE,VALUE,... for a #define, a constexpr or a Python name. A/B=1/2,3/4 tries just those pairs");
  arguments.option("--out", out_file, "Write the fastest right variant to this file");
  arguments.option("--max-seconds", max_seconds,
                   "No further variant or final starts after this. The winner is still judged in full");
  kernel.declare_options(arguments);
  kernel.declare_keeping(arguments);
  client.declare_remote(arguments);
  if (!arguments.parse()) return kDone;

  service::ToolRequest request = kernel.request(context, service::kTuneKernel, &constants);
  if (constants.empty()) throw base::UsageError("constants are required, as in BLOCK=64,128,256");
  request.arguments = {{"constants", constants_from(constants)}, {"partial", true}};
  if (max_seconds) {
    if (!std::isfinite(*max_seconds) || *max_seconds < 0)
      throw base::UsageError("--max-seconds must be a number of 0 or more");
    request.arguments["max_seconds"] = *max_seconds;
  }
  KernelFile out(out_file, request.problem.source.name, request.problem.entry);
  service::Answer answer = kernel.call(request, Context::progress);
  out.update(answer.made_kernel);
  kernel.note_output(request, answer, out_file);
  answer.text += out.mention(answer.kernel_id.empty() ? "The kernel" : answer.kernel_id);
  if (!out_file.empty() && answer.made_kernel.empty())
    answer.text += "Nothing was written to " + out_file + ".\n";
  return print_answer(context, answer);
}

}  // namespace winnow::cli
