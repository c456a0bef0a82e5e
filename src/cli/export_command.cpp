#include <fmt/core.h>

#include "agent/new_run.hpp"
#include "base/json.hpp"
#include "base/words.hpp"
#include "cli/judge_arguments.hpp"
#include "cli/problem_argument.hpp"
#include "cli/store_option.hpp"
#include "export/exporter.hpp"
#include "export/targets.hpp"
#include "store/store.hpp"

namespace winnow::cli {
namespace {

// The options of the run, but for those that the user has changed from their defaults.
judge::Options options_over(const judge::Options& stored, const judge::Options& given) {
  Json merged = to_json(stored);
  const Json defaults = to_json(judge::Options{});
  const Json chosen = to_json(given);
  for (const auto& [key, value] : chosen.items()) {
    if (value != defaults.value(key, Json())) merged[key] = value;
  }
  return judge::options_from_json(merged);
}

class ExportCommand final : public Command {
 public:
  Help help() const override {
    return {"export", "Judge a kernel, or a run's, and write it as a package that needs PyTorch alone",
            "winnow export problem.py candidate.py --out fast_mlp --name fast_mlp --arch sm_80,sm_90\n"
            "winnow export 12 --out fast_mlp    # the kernel of run 12"};
  }

  void declare(Arguments& arguments) override {
    files_.declare(arguments);
    arguments.required("--out", folder_, "A folder that is new, empty or an earlier export");
    arguments.option("--name", name_, "The package's name (default: from the problem's)");
    arguments.option("--arch", architectures_, "GPUs to compile for besides this one, such as sm_80,sm_100");
    store_.declare(arguments);
    declare_judge_arguments(arguments, options_);
  }

  int run(const Context& context) override {
    exporting::Order order{.options = options_,
                           .folder = folder_,
                           .architectures = exporting::parse_architectures(architectures_)};
    if (const auto id = base::parse_number<std::int64_t>(files_.lone_word())) {
      take_from_run(order, *id);
    } else {
      const ProblemAndCandidate::Files files = files_.read(context);
      order.problem = files.problem;
      order.candidate = files.candidate;
    }
    order.options.hidden = {std::filesystem::absolute(store_.directory())};
    order.name =
        name_.value_or(exporting::default_package_name(base::Path(order.problem.source.name).stem()));
    const exporting::Outcome outcome =
        exporting::export_kernel(context.installation, {.spare_worker = false}, order, Context::stage);
    context.print(to_json(outcome), render(outcome));
    return outcome.exit_status();
  }

 private:
  void take_from_run(exporting::Order& order, std::int64_t id) const {
    store_.require_folder_if_named();
    if (!store::Store::exists(store_.directory())) throw base::UsageError(store_.no_runs_message());
    const auto run = store::Store(store_.directory(), store::Store::Open::Existing).load(id);
    if (!run) throw base::UsageError(fmt::format("there is no run {}; `winnow runs` lists them", id));
    if (run->kernel_code.empty()) throw base::UsageError(fmt::format("run {} has no kernel", id));
    order.problem = agent::problem_of(*run);
    order.candidate = {fmt::format("run_{}.py", id), run->kernel_code};
    order.options = options_over(agent::settings_from_json(run->settings).judge, options_);
  }

  ProblemAndCandidate files_;
  std::string folder_;
  std::optional<std::string> name_;
  std::vector<std::string> architectures_;
  StoreToRead store_;
  judge::Options options_;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace winnow::cli
