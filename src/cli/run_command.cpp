#include <fcntl.h>
#include <fmt/core.h>

#include "agent/new_run.hpp"
#include "base/unique_fd.hpp"
#include "cli/judge_arguments.hpp"
#include "cli/kernel_file.hpp"
#include "cli/problem_argument.hpp"
#include "cli/run_arguments.hpp"
#include "cli/run_display.hpp"
#include "device/device_id.hpp"
#include "doctor/doctor.hpp"
#include "service/kernels.hpp"
#include "service/toolbox.hpp"

namespace winnow::cli {
namespace {

// Held while a process works on a run. It locks one byte of a shared file, and ends with the process.
base::UniqueFd claim_run(const base::Path& store, std::int64_t id) {
  base::UniqueFd file(::open((store / "running.lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file) base::throw_errno("cannot open a lock in " + store.string());
  struct flock byte {};
  byte.l_type = F_WRLCK;
  byte.l_start = id;
  byte.l_len = 1;
  if (::fcntl(file.get(), F_SETLK, &byte) != 0 && (errno == EAGAIN || errno == EACCES)) {
    throw base::UsageError("run {} is still going in another process", id);
  }
  return file;
}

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

class RunCommand {
 public:
  int run(const Context& context, Arguments& arguments) {
    problem_.declare(arguments);
    declare_model_arguments(arguments, settings_.model);
    arguments.option("--max-turns", max_turns_, "Replies of the model (15 by default)");
    declare_policy_arguments(arguments, settings_.agent);
    arguments.option("--out", out_, "Write the best kernel to this file");
    arguments.option("--name", name_, "Groups runs in the report");
    arguments.option("--store", store_, "The folder that keeps the runs");
    arguments.option("--resume", resume_,
                     "Go on with the stored run of this id; other options replace its own");
    declare_judge_arguments(arguments, settings_.judge);
    if (!arguments.parse()) return kDone;

    if (resume_ ? problem_.given() : !problem_.given() || settings_.model.model.empty()) {
      throw base::UsageError("give a problem and --model, or else --resume ID; see winnow run --help");
    }
    settings_.agent.max_turns = max_turns_.value_or(settings_.agent.max_turns);
    base::UniqueFd claim;
    store::Run run = resume_ ? stored_run(claim) : agent::new_run(problem_.path(context), settings_);
    if (!name_.empty()) run.name = name_;
    const agent::Settings settings = agent::settings_from_json(run.settings);
    const std::unique_ptr<llm::Model> model = run.finished ? nullptr : llm::make_model(settings.model);
    KernelFile out(out_, run.problem_path);
    if (!run.finished) check_device_and_backend(context, settings);

    service::Toolbox tools(context.installation);
    store::Store store(store_, store::Store::Open::Create);
    if (!resume_) {
      store.save(run);
      claim = claim_run(store_, run.id);
    }
    RunWatcher watcher(out);
    watcher.notice(fmt::format("run {}: {} with {}{}", run.id, run.problem, run.model,
                               run.scripted ? " (a scripted model)" : ""));
    if (model) agent::advance(run, {*model, tools, store, watcher});
    watcher.saved(run);
    int status = agent::exit_status(run);
    try {
      agent::complete_record(run, tools, store, watcher);
    } catch (const base::Cancelled&) {
      status = kInterrupted;  // The result stands, and is printed.
    }

    watcher.clear_status();
    if (!run.error.empty()) Context::progress("winnow: " + run.error);
    if (!run.finished)
      Context::progress(fmt::format("To go on: winnow run --resume {} --store {}", run.id, store_));
    context.print(store::summary_json(run), render_result(run) + out.mention());
    return status;
  }

 private:
  store::Run stored_run(base::UniqueFd& claim) const {
    const store::Store store(store_, store::Store::Open::Existing);
    claim = claim_run(store_, *resume_);
    std::optional<store::Run> run = store.load(*resume_);
    if (!run) throw base::UsageError("there is no run {} in {}; see winnow runs", *resume_, store_);
    if (!settings_.model.model.empty() && settings_.model.model != run->model) {
      throw base::UsageError("run {} can go on only with its own model, {}", run->id, run->model);
    }
    agent::set_settings(*run, agent::settings_from_json(with_given_options(run->settings)));
    return std::move(*run);
  }

  Json with_given_options(Json stored) const {
    const Json given = agent::to_json(settings_);
    const Json defaults = agent::to_json(agent::Settings{});
    for (const auto& section : given.items()) {
      for (const auto& option : section.value().items()) {
        if (option.key() == "model" || option.value() == defaults[section.key()].value(option.key(), Json()))
          continue;
        stored[section.key()][option.key()] = option.value();
      }
    }
    if (max_turns_) stored["agent"]["max_turns"] = *max_turns_;
    return stored;
  }

  ProblemArgument problem_;
  agent::Settings settings_;
  std::optional<int> max_turns_;
  std::string out_;
  std::string name_;
  std::string store_ = service::kDefaultStore;
  std::optional<int> resume_;
};

}  // namespace

int run_command(const Context& context, Arguments& arguments) { return RunCommand().run(context, arguments); }

}  // namespace winnow::cli
