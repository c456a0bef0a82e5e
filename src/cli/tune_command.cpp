#include "agent/tuner.hpp"
#include "base/text.hpp"
#include "cli/judge_arguments.hpp"
#include "cli/kernel_file.hpp"
#include "cli/problem_argument.hpp"
#include "problem/source_file.hpp"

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
    judge::validate(options_);
    const auto paths = files_.paths(context, &constants_);
    if (constants_.empty()) throw base::UsageError("constants are required, as in BLOCK=64,128,256");
    const base::Source problem = problem::read_source(paths.problem);
    const base::Source candidate = problem::read_source(paths.candidate);
    KernelFile out(out_, paths.problem);
    auto variants = agent::make_variants(candidate.text, constants_from(constants_));
    if (!variants) throw base::UsageError(variants.error().message);

    judge::Judge judge(context.installation);
    const agent::Tuning tuning =
        agent::tune(judge, problem, candidate.name, std::move(*variants), options_, Context::progress);
    if (const agent::TunedVariant* best = tuning.best()) out.update(best->variant.code);
    context.print(agent::to_json(tuning), agent::render(tuning, {}) + out.mention());
    return judge::exit_status(tuning.verdict());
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
