#include "judge/warm/warm_problems.hpp"

#include <span>

#include "base/cancel.hpp"
#include "base/hash.hpp"
#include "base/random.hpp"
#include "judge/warm/device_memory.hpp"

namespace winnow::judge {
namespace {

constexpr std::size_t kProblemsKept = 32;
constexpr double kIdleShareOfMemory = 0.1;
constexpr base::Seconds kLookEvery{0.2};
// The next candidate for the latest problem often comes at once, and would need its draws again.
constexpr double kGraceSeconds = 5;
constexpr double kAwaitedShareOfMemory = 0.2;
constexpr double kThinkingSeconds = 600;  // Within which an agent is back with its next kernel.

// A compiled baseline takes ten times as long to start again as draws take to make.
bool is_dear(const WarmProblem::Idle& idle) { return idle.compiled && idle.seconds < kThinkingSeconds; }

// What the dear ones among them would hold without their draws.
std::uint64_t dear_bytes(std::span<const std::shared_ptr<WarmProblem>> problems) {
  std::uint64_t bytes = 0;
  for (const auto& problem : problems) {
    if (const auto idle = problem->idle(); idle && is_dear(*idle) && !idle->awaited)
      bytes += idle->bytes - std::min(idle->bytes, problem->reference().held_bytes());
  }
  return bytes;
}

// Drops draws to come down to `wanted`, and ends the workers if they hold over `most`. Gives what is left.
std::uint64_t shrink(WarmProblem& problem, std::uint64_t bytes, std::uint64_t wanted, std::uint64_t most) {
  if (bytes <= wanted) return bytes;
  if (most > 0 && bytes < most + 2 * problem.reference().held_bytes()) problem.trim(bytes - wanted);
  if (const auto left = problem.idle(); left && left->bytes <= most) return left->bytes;
  problem.release();
  return 0;
}

}  // namespace

WarmProblems::WarmProblems(WorkerPool& workers, CandidatePool& candidates)
    : workers_(workers),
      candidates_(candidates),
      sizer_(workers),
      watcher_([this](const std::stop_token& stop) { watch_memory(stop); }) {}

std::shared_ptr<WarmProblem> WarmProblems::open(const problem::Problem& problem, const Options& options) {
  const base::Path folder = options.working_folder.empty() ? base::working_folder() : options.working_folder;
  const int refreshes = workers_.source().refresh();
  ProblemOptions resolved = options;
  resolved.device = workers_.specs(options.device).id.name();
  SizedProblem sized = sizer_.apply(problem, options);
  const std::string key = base::LabelledHash()
                              .add("problem", base::dump_json(base::json_of(sized.problem)))
                              .add("sizes", render(sized.changes))
                              .add("options", key_of(options_of(resolved)))
                              .hex();
  const std::lock_guard lock(mutex_);
  const auto known = std::ranges::find(recent_, key, &Kept::key);
  const bool is_known = known != recent_.end();
  if (is_known && known->refreshes >= refreshes && !known->problem->outdated(folder)) {
    recent_.splice(recent_.begin(), recent_, known);
  } else {
    const std::uint64_t seed = is_known ? known->secret_seed : base::random_seed() >> 16;
    recent_.push_front(
        {key, refreshes, seed,
         std::make_shared<WarmProblem>(workers_, candidates_, std::move(sized), resolved, folder, seed)});
    if (is_known) recent_.erase(known);
  }
  std::size_t count = 0;
  recent_.remove_if(
      [&](const auto& entry) { return ++count > kProblemsKept && entry.problem.use_count() == 1; });
  return recent_.front().problem;
}

void WarmProblems::watch_memory(const std::stop_token& stop) {
  const base::CancelScope scope(stop);
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex_);
  while (!stopped.wait_for(lock, stop, kLookEvery, base::cancelled)) {
    std::map<std::string, Recent> by_device;
    for (const Kept& kept : recent_) by_device[kept.problem->device().id.name()].push_back(kept.problem);
    lock.unlock();
    try {
      // What fails here fails again for the next candidate, whose verdict says so.
      for (const auto& entry : by_device) failure_of([&] { limit_idle_memory(entry.second); });
    } catch (const base::Cancelled&) {
      return;
    }
    by_device.clear();
    lock.lock();
  }
}

void WarmProblems::limit_idle_memory(const Recent& on_one_device) {
  const device::Specs& device = on_one_device.front()->device();
  const bool is_short = is_short_of_memory(device);
  auto room = static_cast<std::uint64_t>(is_short ? 0 : kIdleShareOfMemory * device.memory_bytes);

  if (const auto ids = candidates_.spare_process_ids(device); !ids.empty()) {
    const std::uint64_t bytes = bytes_held_by(device, ids, 0);
    if (bytes > room) candidates_.drop_spare(device);
    room -= bytes > room ? 0 : bytes;
  }
  std::uint64_t room_for_awaited = is_short ? 0 : kAwaitedShareOfMemory * device.memory_bytes;
  for (auto at = on_one_device.begin(); at != on_one_device.end(); ++at) {
    WarmProblem& problem = **at;
    const auto idle = problem.idle();
    if (!idle) continue;
    if (idle->awaited && idle->bytes <= room_for_awaited) {
      room_for_awaited -= idle->bytes;
      continue;
    }
    const bool is_latest = at == on_one_device.begin();
    const std::uint64_t unclaimed = room - std::min(room, dear_bytes({at + 1, on_one_device.end()}));
    if (!is_short && is_latest && idle->seconds < kGraceSeconds)
      room -= std::min(unclaimed, idle->bytes);
    else
      room -= shrink(problem, idle->bytes, unclaimed, is_latest || is_dear(*idle) ? room : unclaimed);
  }
}

}  // namespace winnow::judge
