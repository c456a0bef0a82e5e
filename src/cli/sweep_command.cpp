#include <fcntl.h>

#include "base/cancel.hpp"
#include "base/errors.hpp"
#include "base/hash.hpp"
#include "base/unique_fd.hpp"
#include "cli/sweep_display.hpp"
#include "device/device_id.hpp"
#include "report/server.hpp"
#include "report/site.hpp"
#include "sweep/sweep_file.hpp"
#include "sweep/tools.hpp"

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
  LiveSite(const Context& context, const sweep::ReportPlan& plan, const base::Path& store,
           SweepDisplay& display)
      : plan_(plan),
        out_(plan.out.empty() ? store / "report" : base::Path(plan.out)),
        site_(store, out_),
        display_(display) {
    if (!plan.enabled || !plan.serve) return;
    attempt("the report is not served", [&] {
      server_.emplace(context.installation, out_, plan.host, plan.port);
      display.say("The report is at " + server_->url());
    });
  }

  void refresh_if_due() {
    if (next_.passed()) refresh();
  }

  void refresh() {
    if (!plan_.enabled) return;
    attempt("the report was not refreshed", [&] { index_ = site_.refresh().index.string(); });
    next_ = base::Deadline::after(plan_.refresh_seconds);
  }

  const std::optional<std::string>& index() const { return index_; }

 private:
  void attempt(const std::string& or_else, const std::function<void()>& step) {
    try {
      step();
    } catch (const base::UsageError& error) {
      display_.say(or_else + ": " + error.what());
    } catch (const base::MachineError& error) {
      display_.say(or_else + ": " + error.what());
    } catch (const base::Cancelled&) {
      return;
    }
  }

  const sweep::ReportPlan& plan_;
  base::Path out_;
  report::Site site_;
  SweepDisplay& display_;
  std::optional<report::Server> server_;
  base::Deadline next_ = base::Deadline::after(0);
  std::optional<std::string> index_;
};

std::size_t count_without_result(const Tasks& tasks) {
  return std::count_if(tasks.begin(), tasks.end(),
                       [](const sweep::Task& task) { return !task.has_result(); });
}

Json sweep_json(const sweep::Plan& plan, const Tasks& tasks) {
  const auto text_or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json cells = Json::array();
  for (const sweep::Task& task : tasks) {
    cells.push_back({{"model", plan.contestants[task.cell.contestant].name},
                     {"problem", plan.problems[task.cell.problem].path.string()},
                     {"overrides", plan.problems[task.cell.problem].settings},
                     {"repeat", task.cell.repeat},
                     {"state", base::name_of(task.standing)},
                     {"run", task.run != 0 ? Json(task.run) : Json()},
                     {"outcome", text_or_null(task.outcome)},
                     {"outdated", task.outdated},
                     {"error", text_or_null(task.error)}});
  }
  Json ignored = Json::array();
  for (const sweep::Remark& remark : plan.ignored) {
    ignored.push_back(
        {{"key", remark.key}, {"line", remark.line}, {"in_part", remark.in_part}, {"reason", remark.reason}});
  }
  return {{"name", plan.name},
          {"total", tasks.size()},
          {"left", count_without_result(tasks)},
          {"cells", cells},
          {"ignored", ignored}};
}

std::string sweep_summary(const sweep::Plan& plan, const Tasks& tasks) {
  std::map<std::string, int> outcomes;
  int outdated = 0;
  for (const sweep::Task& task : tasks) {
    ++outcomes[task.has_result() ? task.outcome : "to do"];
    outdated += task.outdated ? 1 : 0;
  }
  std::string text = fmt::format("{}: {} {}", plan.name, tasks.size(), tasks.size() == 1 ? "run" : "runs");
  for (const auto& outcome : outcomes) text += fmt::format(", {} {}", outcome.second, outcome.first);
  if (outdated == 0) return text + "\n";
  return text + fmt::format(
                    "\n{} of them ran before a change to their problem or settings. They are kept; "
                    "a new name, or --rerun, runs them again.\n",
                    outdated);
}

class SweepCommand final : public Command {
 public:
  Help help() const override {
    return {"sweep", "Run many models on many problems; running it again resumes",
            "winnow sweep nightly.toml"};
  }

  void declare(Arguments& arguments) override {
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
    arguments.option("--max-turns", max_turns_, "In place of the file's");
    arguments.option("--timeout", timeout_, "In place of the file's");
    arguments.option("--seed", seed_, "In place of the file's");
    arguments.flag("--no-require-kernel", accept_no_kernel_, "Accept candidates that have no custom kernel");
    arguments.flag("--require-kernel", require_kernel_, "Reject them, whatever the file says");
  }

  int run(const Context& context) override {
    const sweep::Plan plan = plan_with_options(context);
    for (const sweep::Remark& remark : plan.ignored) {
      Context::progress(fmt::format("{}, line {}: '{}' is {}: {}", file_, remark.line, remark.key,
                                    remark.in_part ? "followed in part" : "ignored", remark.reason));
    }
    const base::Path directory =
        std::filesystem::absolute(store_.value_or(plan.store.empty() ? ".winnow" : plan.store));
    if (dry_run_) return list_work(context, plan, directory);

    store::Store store(directory, store::Store::Open::Create);
    const base::UniqueFd claim = claim_sweep(directory, plan.name);
    const Tasks stored = sweep::survey(plan, &store);
    sweep::Runner runner(plan, plan.rerun ? sweep::survey(plan, nullptr) : stored);
    std::optional<std::string> index;
    {
      SweepDisplay display;
      LiveSite site(context, plan.report, directory, display);
      if (std::any_of(runner.tasks().begin(), runner.tasks().end(),
                      [](const sweep::Task& task) { return task.standing != sweep::Standing::Done; })) {
        const Equipment equipment = equip(context, plan, directory);
        if (plan.rerun) remove_runs(store, stored);  // Only now that all is known to be in place.
        runner.run({*equipment.tools, store, equipment.devices, equipment.agents, plan.verbose,
                    [&display](const std::string& line) { display.say(line); }},
                   [&](const sweep::Tally& tally) {
                     display.show(tally);
                     site.refresh_if_due();
                   });
      }
      site.refresh();
      index = site.index();
    }
    return conclude(context, plan, runner.tasks(), index);
  }

 private:
  struct Equipment {
    std::unique_ptr<agent::Tools> tools;
    std::vector<std::string> devices;
    int agents = 0;
  };

  sweep::Plan plan_with_options(const Context& context) const {
    sweep::Plan plan = sweep::read_plan(context.installation, file_, suite_.value_or(""));
    if (device_) plan.devices = {device::parse_device(*device_).name()};
    plan.rerun = plan.rerun || rerun_;
    plan.verbose = plan.verbose || verbose_;
    if (max_turns_) plan.overruling["agent"]["max_turns"] = *max_turns_;
    if (timeout_) plan.overruling["judge"]["timeout"] = *timeout_;
    if (seed_) plan.overruling["judge"]["seed"] = *seed_;
    if (accept_no_kernel_ || require_kernel_) plan.overruling["judge"]["require_kernel"] = require_kernel_;
    return plan;
  }

  static int list_work(const Context& context, const sweep::Plan& plan, const base::Path& directory) {
    std::optional<store::Store> store;
    if (!plan.rerun && store::Store::exists(directory))
      store.emplace(directory, store::Store::Open::Existing);
    const Tasks tasks = sweep::survey(plan, store ? &*store : nullptr);
    std::string text;
    for (const sweep::Task& task : tasks) {
      text += fmt::format("{:<7}{}\n", base::name_of(task.standing), plan.key_of(task.cell));
    }
    context.print(sweep_json(plan, tasks), text + sweep_summary(plan, tasks));
    return kDone;
  }

  Equipment equip(const Context& context, const sweep::Plan& plan, const base::Path& store) const {
    if (ray_) {
      std::string kind;
      if (!plan.devices.empty()) kind = device::parse_device(plan.devices[0]).is_cuda() ? "cuda" : "cpu";
      sweep::Cluster cluster = sweep::host().join_cluster({*ray_, kind, store.string()});
      base::cancel_on_signals();  // Ray has put in handlers of its own.
      const int agents = plan.agents_per_device * cluster.devices;
      return {sweep::cluster_tools(std::move(cluster)), {kind}, agents};
    }
    std::vector<std::string> devices = plan.devices;
    if (devices.empty()) devices.emplace_back();
    for (std::string& name : devices) name = device::resolve_device(name).name();
    const int agents = plan.agents_per_device * static_cast<int>(devices.size());
    return {sweep::local_tools(context.installation, store.string()), devices, agents};
  }

  static void remove_runs(store::Store& store, const Tasks& tasks) {
    for (const sweep::Task& task : tasks) {
      if (task.run != 0) store.remove(task.run);
    }
  }

  static int conclude(const Context& context, const sweep::Plan& plan, const Tasks& tasks,
                      const std::optional<std::string>& index) {
    const bool whole = count_without_result(tasks) == 0;
    Json document = sweep_json(plan, tasks);
    document["report"] = base::or_null(index);
    context.print(document, sweep_summary(plan, tasks) + (whole ? "" : "Running the file again resumes.\n") +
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
  std::optional<int> max_turns_;
  std::optional<double> timeout_;
  std::optional<std::uint64_t> seed_;
};

}  // namespace

std::unique_ptr<Command> sweep_command() { return std::make_unique<SweepCommand>(); }

}  // namespace winnow::cli
