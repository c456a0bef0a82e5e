// Takes every cell of a config to its end. All the state is in the store, where a cell has at most one run
// and a run is saved after every step, so starting afresh and resuming are the same thing.
#pragma once

#include <array>
#include <functional>
#include <memory>

#include "service/request.hpp"
#include "store/store.hpp"
#include "sweep/config.hpp"

namespace winnow::sweep {

enum class TaskState {
  New,
  Begun,
  Judged,  // It has its result, and may lack the final kernel's profile.
  Done,
};
constexpr auto names(TaskState) { return std::array{"new", "begun", "judged", "done"}; }

struct Task {
  Cell cell;
  TaskState state = TaskState::New;
  std::int64_t run = 0;
  std::string outcome;    // Once it has its result.
  bool outdated = false;  // The problem or the settings have changed since it was run.
  std::string error;      // Why it has no result.
  int attempts = 0;

  bool has_result() const { return state >= TaskState::Judged; }
};

// Where each cell stands. `store` may be null. Reads every file that a run will need: throws UsageError.
std::vector<Task> list_tasks(const Config& config, const store::Store* store);

struct Tally {
  std::size_t total = 0;
  std::size_t done = 0;    // With a result that counts for or against the model.
  std::size_t failed = 0;  // A broken problem, or no result after all the attempts.
  std::size_t running = 0;
  std::optional<double> seconds_left;
};

struct Resources {
  service::Tools& tools;
  store::Store& store;
  std::vector<std::string> devices;  // As the tools know them. At least one.
  int agents = 1;
  bool verbose = false;                         // A line for every call.
  std::function<void(const std::string&)> say;  // From any thread.
};

class Scheduler {
 public:
  // Reads the models' keys and scripts. Throws UsageError.
  Scheduler(const Config& config, std::vector<Task> tasks);
  ~Scheduler();

  // Calls `tick` on this thread a few times a second. Returns early if cancelled. Throws MachineError if the
  // store fails, and UsageError if a file has gone.
  void run(const Resources& resources, const std::function<void(const Tally&)>& tick);
  // Not while it runs.
  const std::vector<Task>& tasks() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace winnow::sweep
