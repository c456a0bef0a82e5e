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

class TuneCommand final : public Command {
 public:
  Help help() const override {
    return {"tune", "Find the fastest values for a candidate's named constants",
            "winnow tune problem.py candidate.py BLOCK=64,128,256 UNROLL=1,4 --out tuned.py"};
  }

  void declare(Arguments& arguments) override {
    files_.declare(arguments);
    arguments.option("CONSTANTS", constants_,
                     "NAME=VALUE,VALUE,... for a #define, a constexpr or a Python name");
    arguments.option("--out", out_, "Write the fastest right variant to this file");
    declare_judge_arguments(arguments, options_);
  }

  int run(const Context& context) override {
    const auto [problem, candidate] = files_.read(context, &constants_);
    if (constants_.empty()) throw base::UsageError("constants are required, as in BLOCK=64,128,256");
    KernelFile out(out_, problem.source.name);
    ToolClient client(context, {.spare_worker = true});
    const service::ToolResult result = client.call(
        {service::kTuneKernel, problem, candidate, options_, {{"constants", constants_from(constants_)}}},
        Context::progress);
    out.update(result.made_kernel);
    context.print(result.result, result.text + out.mention());
    return exit_status(result);
  }

 private:
  ProblemAndCandidate files_;
  std::vector<std::string> constants_;
  std::string out_;
  judge::Options options_;
};

}  // namespace

std::unique_ptr<Command> tune_command() { return std::make_unique<TuneCommand>(); }

}  // namespace winnow::cli
