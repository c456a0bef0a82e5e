#include "sweep/scheduler.hpp"

#include <fmt/core.h>

#include <deque>
#include <future>

#include "agent/loop.hpp"
#include "agent/new_run.hpp"
#include "agent/run_tools.hpp"
#include "agent/search.hpp"
#include "base/errors.hpp"
#include "base/names.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "sweep/paced_model.hpp"

namespace winnow::sweep {
namespace {

// Sections that a sweep adds to a run's settings.
constexpr const char* kMachineSection = "environment";
constexpr const char* kRecordedSection = "record_complete";

constexpr auto kTick = std::chrono::milliseconds(250);

// Without what may differ between two starts of a sweep and changes no result.
Json comparable_settings(const Json& stored) {
  agent::Settings settings = agent::settings_from_json(stored);
  settings.judge.device.clear();
  if (!settings.search.is_on()) settings.search = {};
  llm::Settings& model = settings.model;
  model = {.model = model.model,
           .reasoning_effort = model.reasoning_effort,
           .thinking_budget = model.thinking_budget,
           .temperature = model.temperature,
           .max_output_tokens = model.max_output_tokens};
  return agent::to_json(settings);
}

std::string first_line(std::string_view text) { return base::shorten(text.substr(0, text.find('\n')), 300); }

std::string ending_line(const store::Run& run) {
  if (!run.finished) return "no result: " + first_line(run.error);
  const auto evaluation = service::stored_evaluation(run.evaluation);
  if (evaluation && evaluation->timing) {
    const judge::Timing& timing = *evaluation->timing;
    return fmt::format("{}, {:.2f}x{}{}", run.outcome, timing.speedup.value,
                       timing.definition == judge::Definition::Span ? " as a span" : "",
                       timing.loop ? fmt::format(", {:.2f}x in a loop", timing.loop->speedup.value) : "");
  }
  return run.error.empty() ? run.outcome : run.outcome + ": " + first_line(run.error);
}

std::unique_ptr<PacedModel> model_of(const SweepModel& sweep_model, RequestPlaces& requests) {
  try {
    return std::make_unique<PacedModel>(sweep_model, requests);
  } catch (const base::UsageError& error) {
    throw base::UsageError("model '{}': {}", sweep_model.name, error.what());
  }
}

class CellObserver final : public agent::Observer {
 public:
  CellObserver(const Resources& resources, std::string key) : resources_(resources), key_(std::move(key)) {}

  void answered(const store::Run& /*run*/, const store::ToolCall& call) override {
    notice(call.name + ": " + call.text);
  }
  void notice(std::string_view text) override {
    if (resources_.verbose) resources_.say(key_ + ": " + first_line(text));
  }

 private:
  const Resources& resources_;
  std::string key_;
};

}  // namespace

std::vector<Task> list_tasks(const Config& config, const store::Store* store) {
  std::vector<Task> tasks;
  // Checking settings renders all the prompts, and most cells share theirs.
  std::map<std::string, Json> checked;
  std::string source;  // These two are for the problem at hand.
  std::vector<const Json*> wanted(config.models.size());
  for (const Cell& cell : config.cells()) {
    base::throw_if_cancelled();
    if (cell.repeat == 1) {
      const base::Path& problem = config.problems[cell.problem].path;
      if (cell.model == 0) source = problem::read_problem(problem).source.text;
      const agent::Settings settings = config.settings_of(cell);
      const auto [known, is_new] = checked.try_emplace(base::dump_json(agent::to_json(settings)));
      if (is_new) known->second = comparable_settings(agent::new_run(problem, settings).settings);
      wanted[cell.model] = &known->second;
    }
    Task& task = tasks.emplace_back(Task{cell});
    const auto run = store != nullptr ? store->find_cell(config.name, config.key_of(cell)) : std::nullopt;
    if (!run) continue;
    task.run = run->id;
    task.state = TaskState::Begun;
    if (!run->finished) continue;
    task.state = run->settings.contains(kRecordedSection) ? TaskState::Done : TaskState::Judged;
    task.outcome = run->outcome;
    task.outdated =
        run->problem_source != source || comparable_settings(run->settings) != *wanted[cell.model];
  }
  return tasks;
}

struct Scheduler::State {
  const Config& config;
  std::vector<Task> tasks;
  RequestPlaces requests{config.max_requests};
  std::vector<std::unique_ptr<PacedModel>> models;
  std::stop_source stop;

  std::mutex mutex;  // For all that follows.
  std::deque<Task*> queue;
  std::map<std::string, int> runs_on_device;
  Tally tally;
  std::size_t ended_now = 0;

  void count_ending(const Task& task) {
    const bool counts =
        task.has_result() && base::from_name<judge::Verdict>(task.outcome) != judge::Verdict::ProblemError;
    ++(counts ? tally.done : tally.failed);
  }

  Task* take() {
    const std::scoped_lock lock(mutex);
    if (queue.empty() || base::cancelled()) return nullptr;
    Task* task = queue.front();
    queue.pop_front();
    ++tally.running;
    return task;
  }

  // A cell without a result goes to the back, which gives whatever failed time to recover.
  void put_down(Task& task) {
    const std::scoped_lock lock(mutex);
    --tally.running;
    if (!task.has_result() && ++task.attempts < config.attempts) return queue.push_back(&task);
    count_ending(task);
    ++ended_now;
  }

  // A run stays on its device if it can, so that its kernels' times can be compared. Its last attempt is
  // made on another, in case that one has failed.
  std::string take_device(const std::string& earlier, const Task& task) {
    const bool moves = task.attempts > 0 && task.attempts + 1 == config.attempts;
    const std::scoped_lock lock(mutex);
    auto chosen = runs_on_device.find(earlier);
    if (chosen == runs_on_device.end() || moves) {
      const auto rank = [&](const auto& device) { return std::pair(device.first == earlier, device.second); };
      chosen = std::ranges::min_element(runs_on_device, {}, rank);
    }
    ++chosen->second;
    return chosen->first;
  }

  void leave_device(const std::string& device) {
    const std::scoped_lock lock(mutex);
    --runs_on_device[device];
  }

  // Nothing, and the task says why, if another process is working on it.
  std::optional<store::Run> open_run(Task& task, const store::Store& store, store::Claim& claim) const {
    if (task.run != 0 && !claim.try_take(task.run)) {
      task.error = store::held_elsewhere(task.run);
      return std::nullopt;
    }
    const std::string key = config.key_of(task.cell);
    std::optional<store::Run> stored = store.find_cell(config.name, key);
    if (stored && (stored->finished || store::totals_of(*stored).turns > 0 || agent::is_search(*stored)))
      return stored;
    store::Run run = agent::new_run(config.problems[task.cell.problem].path, config.settings_of(task.cell));
    run.id = stored ? stored->id : 0;
    run.name = config.name;
    run.cell = key;
    run.model = config.models[task.cell.model].name;
    return run;
  }

  void converse(store::Run& run, Task& task, const std::string& device, store::Claim& claim,
                const agent::Services& services) {
    agent::Settings settings = config.settings_of(task.cell);
    settings.judge.device = device;
    agent::set_settings(run, std::move(settings));
    services.store.save(run, &claim);  // The id is part of the series, by which a cluster picks the device.
    task.run = run.id;
    const agent::RunTools tools(run, services.tools, services.store, services.observer);
    const service::ToolResult machine = tools.ask(tools.request(service::kDescribeMachine));
    if (machine.ok()) run.settings[kMachineSection] = machine.result;
    agent::advance(run, services);
  }

  void complete(store::Run& run, Task& task, const std::string& device, store::Claim& claim,
                const Resources& resources) {
    CellObserver observer(resources, run.cell);
    const bool converses = !run.finished;  // Another process may have finished it since the sweep began.
    if (converses)
      converse(run, task, device, claim,
               {*models[task.cell.model], resources.tools, resources.store, observer});
    task.state = run.finished ? TaskState::Judged : TaskState::Begun;
    task.error = run.error;
    if (run.finished) task.outcome = run.outcome;
    base::throw_if_cancelled();
    if (converses) resources.say(run.cell + ": " + ending_line(run));
    if (!run.finished) return;
    if (config.final_profile || agent::settings_from_json(run.settings).agent.stock_check) {
      agent::complete_record(run, resources.tools, resources.store, observer);
    }
    run.settings[kRecordedSection] = true;
    resources.store.save(run);
    task.state = TaskState::Done;
  }

  // A setting that does not suit this problem, such as a constant that it lacks, must not stop the others.
  void attempt(Task& task, const Resources& resources) {
    base::sleep_for(task.attempts);
    std::optional<std::string> device;
    const auto say_error = [&] {
      const char* lack = task.has_result() ? ": " : ": no result: ";
      resources.say(config.key_of(task.cell) + lack + first_line(task.error));
    };
    try {
      store::Claim claim(resources.store.directory());
      std::optional<store::Run> run = open_run(task, resources.store, claim);
      if (!run) return say_error();
      device = take_device(agent::settings_from_json(run->settings).judge.device, task);
      complete(*run, task, *device, claim, resources);
    } catch (const base::UsageError& error) {
      task.error = error.what();
      task.attempts = config.attempts;
      say_error();
    }
    if (device) leave_device(*device);
  }

  void work(const Resources& resources) {
    const base::CancelScope scope(stop.get_token());
    const base::OnUnwind guard([&] { stop.request_stop(); });
    try {
      while (Task* task = take()) {
        attempt(*task, resources);
        put_down(*task);
      }
    } catch (const base::Cancelled&) {
      return;
    }
  }

  Tally tally_after(double seconds) {
    const std::scoped_lock lock(mutex);
    Tally now = tally;
    if (ended_now > 0) now.seconds_left = seconds / ended_now * (now.total - now.done - now.failed);
    return now;
  }
};

Scheduler::Scheduler(const Config& config, std::vector<Task> tasks)
    : state_(new State{config, std::move(tasks)}) {
  State& state = *state_;
  state.models.resize(config.models.size());
  state.tally.total = state.tasks.size();
  for (Task& task : state.tasks) {
    if (task.state == TaskState::Done) {
      state.count_ending(task);
      continue;
    }
    state.queue.push_back(&task);
    std::unique_ptr<PacedModel>& model = state.models[task.cell.model];
    if (!model) model = model_of(config.models[task.cell.model], state.requests);
  }
}

Scheduler::~Scheduler() = default;

const std::vector<Task>& Scheduler::tasks() const { return state_->tasks; }

void Scheduler::run(const Resources& resources, const std::function<void(const Tally&)>& tick) {
  State& state = *state_;
  for (const std::string& device : resources.devices) state.runs_on_device[device] = 0;
  const base::Stopwatch watch;
  const int agents = std::min(resources.agents, static_cast<int>(state.queue.size()));
  std::future<void> work = std::async(std::launch::async, [&] {
    base::for_each_in_parallel(agents, agents, [&](std::size_t /*agent*/) { state.work(resources); });
  });
  const base::OnUnwind guard([&] { state.stop.request_stop(); });
  while (work.wait_for(kTick) != std::future_status::ready) tick(state.tally_after(watch.seconds()));
  try {
    work.get();
  } catch (const base::Cancelled&) {
    return;  // Before every agent had begun.
  }
  tick(state.tally_after(watch.seconds()));
}

}  // namespace winnow::sweep
