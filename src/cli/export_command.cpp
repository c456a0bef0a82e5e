#include <fmt/core.h>

#include "agent/new_run.hpp"
#include "base/json.hpp"
#include "base/words.hpp"
#include "cli/kernel_arguments.hpp"
#include "export/exporter.hpp"
#include "export/targets.hpp"
#include "store/store.hpp"

namespace winnow::cli {
namespace {

enum class Format { Auto, Package, FlashInfer, Sol, GpuMode };
constexpr auto names(Format) {
  return std::array{"auto", "package", "flashinfer", "sol-execbench", "gpumode"};
}

std::optional<problem::SuiteKind> suite_of(Format format) {
  switch (format) {
    case Format::Auto:
      break;
    case Format::Package:
      return problem::SuiteKind::None;
    case Format::FlashInfer:
      return problem::SuiteKind::FlashInfer;
    case Format::Sol:
      return problem::SuiteKind::Sol;
    case Format::GpuMode:
      return problem::SuiteKind::GpuMode;
  }
  return std::nullopt;
}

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

void take_from_run(exporting::Order& order, const StoreToRead& store, std::int64_t id) {
  store.require_folder_if_named();
  if (!store::Store::exists(store.directory())) throw base::UsageError(store.no_runs_message());
  const auto run = store::Store(store.directory(), store::Store::Open::Existing).load(id);
  if (!run) throw base::UsageError("there is no run {}; `winnow runs` lists them", id);
  if (run->kernel_code.empty()) throw base::UsageError("run {} has no kernel", id);
  order.problem = agent::problem_of(*run);
  order.candidate = {fmt::format("run_{}.py", id), run->kernel_code};
  order.options = options_over(agent::settings_from_json(run->settings).judge, order.options);
}

}  // namespace

int export_command(const Context& context, Arguments& arguments) {
  ToolClient client(context);
  KernelArguments kernel(client);
  std::string folder;
  std::optional<std::string> name;
  std::vector<std::string> architectures;
  Format format = Format::Auto;
  std::string author = exporting::Order().author;
  kernel.declare_files(arguments);
  arguments.required("--out", folder, "A folder that is new, empty or an earlier export");
  arguments.option("--name", name, "The package's or the solution's name (default: from the problem's)");
  arguments.option("--arch", architectures, "GPUs to compile for besides this one, such as sm_80,sm_100");
  arguments.choice("--format", format, "'auto' is a solution for the problem's own suite, or else a package");
  arguments.option("--author", author, "Of a suite's solution");
  kernel.declare_options(arguments);
  if (!arguments.parse()) return kDone;

  exporting::Order order{.options = kernel.options,
                         .folder = folder,
                         .architectures = exporting::parse_architectures(architectures)};
  if (const auto id = base::parse_number<std::int64_t>(kernel.files.lone_word())) {
    take_from_run(order, kernel.store, *id);
  } else {
    const service::ToolRequest given = kernel.request(context, "");
    order.problem = given.problem;
    order.candidate = given.kernel;
    order.options = service::options_to_judge(given);
  }
  order.options.hidden = {std::filesystem::absolute(kernel.store.directory())};
  order.name = name.value_or(exporting::default_name(order.problem));
  order.format = suite_of(format);
  order.author = author;
  // A large layer takes minutes, so a log or a calling program is told of the stages too.
  const auto announce = [](std::string_view stage) { Context::progress(std::string(stage) + "..."); };
  const exporting::Outcome outcome =
      exporting::export_kernel(context.installation, {.spare_worker = false}, order, announce);
  context.print(to_json(outcome), render(outcome));
  return outcome.exit_status();
}

}  // namespace winnow::cli
