#include <fmt/core.h>

#include "agent/new_run.hpp"
#include "agent/search.hpp"
#include "base/cancel.hpp"
#include "cli/judge_arguments.hpp"
#include "cli/kernel_file.hpp"
#include "cli/problem_argument.hpp"
#include "cli/remote_option.hpp"
#include "cli/run_arguments.hpp"
#include "cli/run_display.hpp"
#include "cli/usual.hpp"
#include "device/device_id.hpp"
#include "doctor/doctor.hpp"
#include "service/host.hpp"
#include "service/kernels.hpp"
#include "service/record.hpp"
#include "service/toolbox.hpp"
#include "store/search_progress.hpp"

namespace winnow::cli {
namespace {

constexpr const char* kOutFile = "out";  // A key of the run's settings.

// Said before the first request, since the model would find out only at the price of its turns.
void check_device_and_backend(const Context& context, const agent::Settings& settings) {
  const bool on_gpu = device::resolve_device(settings.judge.device).is_cuda();
  const std::string& backend = settings.agent.backend;
  if (backend.empty()) return;
  if (const auto obstacle = doctor::find_backend_obstacle(context.installation, backend, on_gpu)) {
    Context::progress(
        fmt::format("winnow: warning: kernels for --backend {} cannot run here: {}", backend, *obstacle));
  }
}

// Keeps --out up to date, so that it holds the best kernel whatever ends the process.
class RunWatcher : public RunDisplay {
 public:
  explicit RunWatcher(KernelFile& out) : out_(out) {}

  void saved(const store::Run& run) override {
    const auto result = service::stored_evaluation(run.evaluation);
    const auto best = service::best_kernel(run.kernels);
    out_.update(result && result->correct() ? run.kernel_code : best ? best->kernel->code : "");
  }

 private:
  KernelFile& out_;
};

// What makes an unfinished search the one that a command asks for again. Budgets and addresses may differ.
Json identity_of(const store::Run& run) {
  const agent::Settings settings = agent::settings_from_json(run.settings);
  return {run.problem_source,
          run.model,
          run.name,
          run.cell,
          settings.search.is_on(),
          settings.search.isolated,
          service::terms_for(settings.judge)};
}

Json result_json(const store::Run& run) {
  Json json = store::summary_json(run);
  if (!agent::is_search(run)) return json;
  const store::SearchProgress progress = store::progress_of(run);
  const bool has_best = !progress.gains.empty() && !run.kernel_code.empty();
  json.update({{"attempts", progress.attempts},
               {"kernels", progress.kernels},
               {"best_id", has_best ? Json(store::kernel_id(progress.gains.back().kernel)) : Json()}});
  return json;
}

class RunCommand {
 public:
  enum class Kind { Run, Search };
  explicit RunCommand(Kind kind) : name_of_command_(kind == Kind::Run ? "run" : "search") {
    if (current_workspace()) {
      settings_.judge = usual_options();
      settings_.judge.require_kernel = true;
      settings_.agent.backend = current_workspace()->backend;
    }
    if (kind == Kind::Search) settings_.search.agents = agent::kUsualAgents;
    defaults_ = agent::to_json(settings_);
  }

  int run(const Context& context, Arguments& arguments) {
    if (!parse(arguments)) return kDone;
    std::string device_of_new_run = settings_.judge.device;
    std::unique_ptr<service::Tools> tools = remote_.connect(device_of_new_run);
    if (!resume_) settings_.judge.device = device_of_new_run;
    std::optional<store::Claim> claim;
    store::Run run = resume_ ? stored_run(claim) : agent::new_run(problem_.path(context), settings_);
    if (!name_.empty()) run.name = name_;
    if (!resume_ && settings_.search.is_on() && !afresh_) take_up_unfinished(run, claim);
    const agent::Settings settings = agent::settings_from_json(run.settings);
    const std::unique_ptr<llm::Model> model = run.finished ? nullptr : llm::make_model(settings.model);
    if (!out_.empty()) run.settings[kOutFile] = std::filesystem::absolute(out_).string();
    // Once a run has ended, the file may have been edited.
    if (out_.empty() && !run.finished) out_ = run.settings.value(kOutFile, "");
    KernelFile out(out_, run.problem_path, agent::problem_of(run).entry);
    if (!run.finished && !ray_ && !tools) check_device_and_backend(context, settings);

    if (!tools) tools = open_tools(context, settings);
    store::Store store(store_, store::Store::Open::Create);
    if (run.id == 0) store.save(run, &claim.emplace(store_));
    RunWatcher watcher(out);
    watcher.notice(fmt::format("{} {}: {} with {}{}", agent::is_search(run) ? "search" : "run", run.id,
                               run.problem, run.model, run.scripted ? " (a scripted model)" : ""));
    if (model) agent::advance(run, {*model, *tools, store, watcher});
    watcher.saved(run);
    int status = agent::exit_status(run);
    try {
      agent::complete_record(run, *tools, store, watcher);
      if (!agent::is_search(run)) agent::settle_record(run, *tools, store, watcher);
    } catch (const base::Cancelled&) {
      status = kInterrupted;  // The result stands, and is printed.
    }

    watcher.clear_status();
    if (!run.error.empty()) Context::progress("winnow: " + run.error);
    if (!run.finished)
      Context::progress(
          fmt::format("To go on: winnow {} --resume {} --store {}", name_of_command_, run.id, store_));
    context.print(result_json(run), render_result(run) + out.mention());
    return status;
  }

 private:
  bool parse(Arguments& arguments) {
    constexpr int kTurnsOfAnAttempt = 8;
    const bool searches = settings_.search.is_on();
    problem_.declare(arguments);
    declare_model_arguments(arguments, settings_.model);
    if (searches) declare_search_arguments(arguments, settings_.search);
    arguments.option("--max-turns", max_turns_,
                     searches ? "Replies of the model in each attempt (8 by default)"
                              : "Replies of the model (15 by default)");
    declare_policy_arguments(arguments, settings_.agent);
    arguments.option("--out", out_, "Write the best kernel to this file");
    arguments.option("--name", name_, "Groups runs in the report");
    arguments.option("--store", store_, "The folder that keeps the runs");
    arguments.option("--resume", resume_,
                     "Go on with the stored run of this id; other options replace its own");
    if (searches) {
      arguments.flag("--new", afresh_, "Begin a new search, although one like it is unfinished");
      arguments.option("--ray", ray_, "Run the tools on the Ray cluster at this address");
    }
    remote_.declare(arguments);
    declare_judge_arguments(arguments, settings_.judge);
    if (!arguments.parse()) return false;

    if (resume_ ? problem_.given() : !problem_.given() || settings_.model.model.empty()) {
      throw base::UsageError("give a problem and --model, or else --resume ID; see winnow {} --help",
                             name_of_command_);
    }
    if (ray_ && remote_.given()) throw base::UsageError("--ray and --remote exclude each other");
    if (searches && !settings_.search.is_on()) throw base::UsageError("--agents must be 1 or more");
    if (!resume_)
      settings_.agent.max_turns =
          max_turns_.value_or(searches ? kTurnsOfAnAttempt : settings_.agent.max_turns);
    return true;
  }

  std::unique_ptr<service::Tools> open_tools(const Context& context, const agent::Settings& settings) const {
    if (!ray_) return std::make_unique<service::Toolbox>(context.installation);
    const std::string& device = settings.judge.device;
    service::Cluster cluster = service::host().join_cluster(*ray_, device.substr(0, device.find(':')), {});
    base::cancel_on_signals();  // Ray has put in handlers of its own.
    return std::move(cluster.tools);
  }

  void take_up_unfinished(store::Run& run, std::optional<store::Claim>& claim) const {
    if (!store::Store::exists(store_)) return;
    const store::Store store(store_, store::Store::Open::Existing);
    std::vector<std::int64_t> ids = store.ids();
    std::ranges::reverse(ids);
    for (const std::int64_t id : ids) {
      const auto outline = store.outline(id);
      if (!outline || outline->run.finished || outline->run.problem_source != run.problem_source) continue;
      // Its identity is read first, so that no other run is held even for a moment.
      auto stored = store.load(id);
      if (!stored || identity_of(*stored) != identity_of(run) || !claim.emplace(store_).try_take(id))
        continue;
      stored = store.load(id);
      if (!stored || stored->finished) continue;
      run = std::move(*stored);
      agent::set_settings(run, settings_);
      Context::progress(
          fmt::format("going on with search {}, which is unfinished (--new begins another)", id));
      return;
    }
  }

  store::Run stored_run(std::optional<store::Claim>& claim) const {
    const store::Store store(store_, store::Store::Open::Existing);
    if (*resume_ > 0) claim.emplace(store_).take(*resume_);
    std::optional<store::Run> run = store.load(*resume_);
    if (!run) throw base::UsageError("there is no run {} in {}; see winnow runs", *resume_, store_);
    if (run->attempt)
      throw base::UsageError("run {} is an attempt of a search: resume {}", run->id, run->attempt->search);
    if (settings_.search.is_on() && !agent::is_search(*run))
      throw base::UsageError("run {0} is no search: use winnow run --resume {0}", run->id);
    if (!settings_.model.model.empty() && settings_.model.model != run->model) {
      throw base::UsageError("run {} can go on only with its own model, {}", run->id, run->model);
    }
    const Json before = run->settings;
    if (settings_.search.isolated && !agent::settings_from_json(before).search.isolated)
      throw base::UsageError("--isolated cannot be given to a search that has begun");
    agent::set_settings(*run, agent::settings_from_json(with_given_options(before)));
    // Such as a larger budget.
    if (agent::is_search(*run) && run->settings != before) run->finished = false;
    return std::move(*run);
  }

  Json with_given_options(Json stored) const {
    const Json given = agent::to_json(settings_);
    for (const auto& section : given.items()) {
      for (const auto& option : section.value().items()) {
        if (option.key() == "model" || option.value() == defaults_[section.key()].value(option.key(), Json()))
          continue;
        stored[section.key()][option.key()] = option.value();
      }
    }
    if (max_turns_) stored["agent"]["max_turns"] = *max_turns_;
    return stored;
  }

  const char* name_of_command_;
  ProblemArgument problem_;
  agent::Settings settings_;
  Json defaults_;
  std::optional<int> max_turns_;
  std::string out_;
  std::string name_;
  std::string store_ = usual_store();
  std::optional<int> resume_;
  bool afresh_ = false;
  std::optional<std::string> ray_;
  RemoteOption remote_;
};

}  // namespace

int run_command(const Context& context, Arguments& arguments) {
  return RunCommand(RunCommand::Kind::Run).run(context, arguments);
}

int search_command(const Context& context, Arguments& arguments) {
  return RunCommand(RunCommand::Kind::Search).run(context, arguments);
}

}  // namespace winnow::cli
