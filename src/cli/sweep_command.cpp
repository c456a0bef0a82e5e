#include <fcntl.h>

#include "base/cancel.hpp"
#include "base/errors.hpp"
#include "base/hash.hpp"
#include "base/json_fields.hpp"
#include "base/unique_fd.hpp"
#include "cli/remote_option.hpp"
#include "cli/sweep_display.hpp"
#include "device/device_id.hpp"
#include "report/server.hpp"
#include "report/site.hpp"
#include "service/host.hpp"
#include "service/toolbox.hpp"
#include "sweep/sweep_file.hpp"

namespace winnow::cli {
namespace {

using Tasks = std::vector<sweep::Task>;

// Held while a process works on a sweep. Unlike flock's, this lock does not pass to children.
base::UniqueFd claim_sweep(const base::Path& store, const std::string& name) {
  const base::Path path = store / ("sweep-" + base::sha256_hex(name).substr(0, 16) + ".lock");
  base::UniqueFd file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file) base::throw_errno("cannot open " + path.string());
  if (::lockf(file.get(), F_TLOCK, 0) != 0 && (errno == EAGAIN || errno == EACCES)) {
    throw base::UsageError("the sweep '" + name + "' is still going in another process");
  }
  return file;
}

// The site, kept up to date. The runs matter more, so its failures are only mentioned.
class LiveSite {
 public:
  LiveSite(const Context& context, const sweep::ReportConfig& config, const base::Path& store,
           SweepDisplay& display)
      : config_(config),
        out_(config.out.empty() ? store / "report" : base::Path(config.out)),
        site_(store, out_),
        display_(display) {
    if (!config.enabled || !config.serve) return;
    attempt("the report is not served", [&] {
      server_.emplace(context.installation, out_, config.host, config.port);
      display.say("The report is at " + server_->url());
    });
  }

  void refresh_if_due() {
    if (next_.passed()) refresh();
  }

  void refresh() {
    if (!config_.enabled) return;
    attempt("the report was not refreshed", [&] { index_ = site_.refresh().index.string(); });
    next_ = base::Deadline::after(config_.refresh_seconds);
  }

  const std::optional<std::string>& index() const { return index_; }

 private:
  void attempt(const std::string& or_else, const std::function<void()>& step) {
    try {
      step();
    } catch (const base::Error& error) {
      display_.say(or_else + ": " + error.what());
    } catch (const base::Cancelled&) {
      return;
    }
  }

  const sweep::ReportConfig& config_;
  base::Path out_;
  report::Site site_;
  SweepDisplay& display_;
  std::optional<report::Server> server_;
  base::Deadline next_ = base::Deadline::after(0);
  std::optional<std::string> index_;
};

std::size_t count_without_result(const Tasks& tasks) {
  return std::ranges::count(tasks, false, &sweep::Task::has_result);
}

Json sweep_json(const sweep::Config& config, const Tasks& tasks) {
  const auto text_or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json cells = Json::array();
  for (const sweep::Task& task : tasks) {
    cells.push_back({{"model", config.models[task.cell.model].name},
                     {"problem", config.problems[task.cell.problem].path.string()},
                     {"overrides", config.problems[task.cell.problem].settings},
                     {"repeat", task.cell.repeat},
                     {"state", base::name_of(task.state)},
                     {"run", task.run != 0 ? Json(task.run) : Json()},
                     {"outcome", text_or_null(task.outcome)},
                     {"outdated", task.outdated},
                     {"error", text_or_null(task.error)}});
  }
  return {{"name", config.name},
          {"total", tasks.size()},
          {"left", count_without_result(tasks)},
          {"cells", cells},
          {"ignored", base::json_of(config.ignored)}};
}

std::string sweep_summary(const sweep::Config& config, const Tasks& tasks) {
  std::map<std::string, int> outcomes;
  int outdated = 0;
  for (const sweep::Task& task : tasks) {
    ++outcomes[task.has_result() ? task.outcome : "to do"];
    outdated += task.outdated ? 1 : 0;
  }
  std::string text = fmt::format("{}: {} {}", config.name, tasks.size(), tasks.size() == 1 ? "run" : "runs");
  for (const auto& outcome : outcomes) text += fmt::format(", {} {}", outcome.second, outcome.first);
  if (outdated == 0) return text + "\n";
  return text + fmt::format(
                    "\n{} of them ran before a change to their problem or settings. They are kept; "
                    "a new name, or --rerun, runs them again.\n",
                    outdated);
}

class SweepCommand {
 public:
  int run(const Context& context, Arguments& arguments) {
    arguments.required("file", file_,
                       "The TOML file that lists the problems and the models; PopcornBench's will do");
    arguments.flag("--dry-run", dry_run_, "List the work, and run nothing");
    arguments.flag("--rerun", rerun_, "First remove these cells' runs from the store");
    arguments.flag("--verbose", verbose_, "Print a line for every tool call");
    arguments.option("--store", store_, "The folder that keeps the runs (default: the file's, or .winnow)");
    arguments.option("--suite", suite_,
                     "A checkout of KernelBench or PopcornBench, in which to find the problems");
    arguments.option("--device", device_, "cpu, cuda or cuda:N, in place of the file's devices");
    arguments.option("--ray", ray_, "Run the tools on the Ray cluster at this address");
    remote_.declare(arguments);
    arguments.option("--max-turns", max_turns_, "In place of the file's");
    arguments.option("--timeout", timeout_, "In place of the file's");
    arguments.option("--seed", seed_, "In place of the file's");
    arguments.flag("--no-require-kernel", accept_no_kernel_, "Accept candidates that have no custom kernel");
    arguments.flag("--require-kernel", require_kernel_, "Reject them, whatever the file says");
    if (!arguments.parse()) return kDone;

    if (ray_ && remote_.given()) throw base::UsageError("--ray and --remote exclude each other");
    const sweep::Config config = config_with_options(context);
    for (const sweep::Remark& remark : config.ignored) {
      Context::progress(fmt::format("{}, line {}: '{}' is {}: {}", file_, remark.line, remark.key,
                                    remark.in_part ? "followed in part" : "ignored", remark.reason));
    }
    const base::Path directory = std::filesystem::absolute(
        store_.value_or(config.store.empty() ? service::kDefaultStore : config.store));
    if (dry_run_) return list_work(context, config, directory);

    store::Store store(directory, store::Store::Open::Create);
    const base::UniqueFd claim = claim_sweep(directory, config.name);
    const Tasks stored = sweep::list_tasks(config, &store);
    sweep::Scheduler scheduler(config, config.rerun ? sweep::list_tasks(config, nullptr) : stored);
    std::optional<std::string> index;
    {
      SweepDisplay display;
      LiveSite site(context, config.report, directory, display);
      if (std::ranges::any_of(scheduler.tasks(),
                              [](const sweep::Task& task) { return task.state != sweep::TaskState::Done; })) {
        const DeviceTools opened = open_tools(context, config);
        if (config.rerun) remove_runs(store, stored);  // Only now that all is known to be in place.
        scheduler.run({*opened.tools, store, opened.devices, opened.agents, config.verbose,
                       [&display](const std::string& line) { display.say(line); }},
                      [&](const sweep::Tally& tally) {
                        display.show(tally);
                        site.refresh_if_due();
                      });
      }
      site.refresh();
      index = site.index();
    }
    return conclude(context, config, scheduler.tasks(), index);
  }

 private:
  struct DeviceTools {
    std::unique_ptr<service::Tools> tools;
    std::vector<std::string> devices;
    int agents = 0;
  };

  sweep::Config config_with_options(const Context& context) const {
    sweep::Config config = sweep::read_config(context.installation, file_, suite_.value_or(""));
    if (device_) config.devices = {device::parse_device(*device_).name()};
    config.rerun = config.rerun || rerun_;
    config.verbose = config.verbose || verbose_;
    if (max_turns_) config.overruling["agent"]["max_turns"] = *max_turns_;
    if (timeout_) config.overruling["judge"]["timeout"] = *timeout_;
    if (seed_) config.overruling["judge"]["seed"] = *seed_;
    if (accept_no_kernel_ || require_kernel_) config.overruling["judge"]["require_kernel"] = require_kernel_;
    return config;
  }

  static int list_work(const Context& context, const sweep::Config& config, const base::Path& directory) {
    std::optional<store::Store> store;
    if (!config.rerun && store::Store::exists(directory))
      store.emplace(directory, store::Store::Open::Existing);
    const Tasks tasks = sweep::list_tasks(config, store ? &*store : nullptr);
    std::string text;
    for (const sweep::Task& task : tasks) {
      text += fmt::format("{:<7}{}\n", base::name_of(task.state), config.key_of(task.cell));
    }
    context.print(sweep_json(config, tasks), text + sweep_summary(config, tasks));
    return kDone;
  }

  DeviceTools open_tools(const Context& context, const sweep::Config& config) const {
    if (remote_.given()) {
      std::vector<std::string> devices = config.devices;
      if (devices.empty()) devices.emplace_back();
      auto tools = remote_.connect(devices.front());
      const int count = config.devices.empty() ? tools->offer().devices : static_cast<int>(devices.size());
      return {std::move(tools), devices, config.agents_per_device * count};
    }
    if (ray_) {
      std::string kind;
      if (!config.devices.empty()) kind = device::parse_device(config.devices[0]).is_cuda() ? "cuda" : "cpu";
      service::Cluster cluster = service::host().join_cluster(*ray_, kind, {});
      base::cancel_on_signals();  // Ray has put in handlers of its own.
      const int agents = config.agents_per_device * cluster.devices;
      return {std::move(cluster.tools), {kind}, agents};
    }
    std::vector<std::string> devices = config.devices;
    if (devices.empty()) devices.emplace_back();
    for (std::string& name : devices) name = device::resolve_device(name).name();
    const int agents = config.agents_per_device * static_cast<int>(devices.size());
    return {std::make_unique<service::Toolbox>(context.installation), devices, agents};
  }

  static void remove_runs(store::Store& store, const Tasks& tasks) {
    std::vector<std::int64_t> ids;
    for (const sweep::Task& task : tasks) {
      if (task.run != 0) ids.push_back(task.run);
    }
    store.remove(ids);
  }

  static int conclude(const Context& context, const sweep::Config& config, const Tasks& tasks,
                      const std::optional<std::string>& index) {
    const bool whole = count_without_result(tasks) == 0;
    Json document = sweep_json(config, tasks);
    document["report"] = base::or_null(index);
    context.print(document, sweep_summary(config, tasks) +
                                (whole ? "" : "Running the file again resumes.\n") +
                                (index ? "Open " + *index : ""));
    if (base::cancelled()) return kInterrupted;
    return whole ? kDone : kMachineFailed;
  }

  std::string file_;
  bool dry_run_ = false;
  bool rerun_ = false;
  bool verbose_ = false;
  bool accept_no_kernel_ = false;
  bool require_kernel_ = false;
  std::optional<std::string> store_;
  std::optional<std::string> suite_;
  std::optional<std::string> device_;
  std::optional<std::string> ray_;
  RemoteOption remote_;
  std::optional<int> max_turns_;
  std::optional<double> timeout_;
  std::optional<std::uint64_t> seed_;
};

}  // namespace

int sweep_command(const Context& context, Arguments& arguments) {
  return SweepCommand().run(context, arguments);
}

}  // namespace winnow::cli
