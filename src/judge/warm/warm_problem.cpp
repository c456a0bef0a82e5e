#include "judge/warm/warm_problem.hpp"

#include "base/random.hpp"
#include "base/waiting.hpp"
#include "judge/warm/device_memory.hpp"

namespace winnow::judge {
namespace {

constexpr std::size_t kPlansKept = 4;
constexpr std::string_view kBaselineIsBusy = "the baseline, which another candidate is using";

// Beside a file, the problem's own model still shows what the hand-over costs.
std::vector<std::string> opponent_names(const Options& options) {
  if (options.baseline == "both") return {"eager", "compile"};
  return {options.has_baseline_file() ? "eager" : options.baseline};
}

// For torch.compile's code. Empty if it cannot be made, which costs only the time to compile again.
base::Path compiled_code_folder() {
  const base::Path folder = base::cache_directory() / "compiled";
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  return error ? base::Path() : folder;
}

}  // namespace

WarmProblem::WarmProblem(WorkerPool& workers, CandidatePool& candidates, SizedProblem problem,
                         const ProblemOptions& options, const base::Path& working_folder,
                         std::uint64_t secret_seed)
    : workers_(workers),
      candidates_(candidates),
      options_(options),
      files_(std::make_shared<base::WatchedFiles>(working_folder)),
      identity_(base::random_seed()),
      reference_(workers, std::move(problem.problem), options, files_),
      sizes_(std::move(problem.changes)),
      secret_seed_(secret_seed) {}

std::shared_ptr<void> WarmProblem::use() {
  ++users_;
  return {this, [self = shared_from_this()](void*) {
            self->since_use_ = base::Stopwatch();
            self->idle_bytes_ = 0;
            --self->users_;
          }};
}

std::shared_ptr<const DrawPlan> WarmProblem::plan(const Options& options, std::optional<bool> training) {
  const auto in_use = use();
  if (!training)
    training = options_.mode == Mode::Auto ? reference_.facts().training : options_.mode == Mode::Train;
  Options drawn = options_of<ProblemOptions, DrawOptions>(options_, options);
  drawn.seed = seed(options);
  const std::string key = fmt::format("{} {}", key_of(drawn), *training);

  const auto lock =
      base::wait_to_lock(plans_mutex_, "the problem's draws, which are being made for another candidate");
  // One request may run the reference ten times.
  reference_.allow_seconds(2 * options.timeout);
  const auto known = std::ranges::find_if(plans_, [&](const auto& entry) { return entry.first == key; });
  if (known != plans_.end()) return known->second;
  if (plans_.size() == kPlansKept) plans_.pop_front();
  return plans_
      .emplace_back(key,
                    std::make_shared<const DrawPlan>(make_plan(reference_, drawn, *drawn.seed, *training)))
      .second;
}

LoadedCandidate WarmProblem::load(const base::Source& source, const Options& options,
                                  const Purpose& purpose) {
  LoadedCandidate candidate(reference_, source, options, purpose.log);
  {
    ++waiting_;
    const std::shared_ptr<void> waits(this, [this](void*) { --waiting_; });
    candidate.wait_for_place(candidates_, purpose);
    // Not before: while it waits, the memory may serve those that are at work.
    candidate.problem_in_use_ = use();
  }
  if (purpose.on_admission) purpose.on_admission();
  candidate.start(workers_, candidates_, purpose);
  candidate.import(purpose);
  return candidate;
}

void WarmProblem::prepare_opponents(const Options& options, const DrawPlan& plan) {
  const auto in_use = use();
  // If they are in use they are there, and this candidate's checks need not wait for another's timing.
  if (const std::unique_lock lock(opponents_mutex_, std::try_to_lock); lock) start_opponents(options, plan);
}

WarmProblem::Arena WarmProblem::enter_arena(const LoadedCandidate& candidate, const DrawPlan& plan,
                                            double patience) {
  // The device comes first, so that many timings of one problem can gather for one phase.
  while (true) {
    Arena arena{std::make_unique<device::LongMeasurement>(
                    device(), patience, [&] { return candidate.is_among_other_problems(); }),
                std::unique_lock(opponents_mutex_, std::chrono::milliseconds(20))};
    if (arena.lock) {
      arena.opponents = start_opponents(candidate.options(), plan);
      return arena;
    }
    arena.device.reset();
    base::wait_to_lock(opponents_mutex_, kBaselineIsBusy);
  }
}

std::vector<Opponent> WarmProblem::start_opponents(const Options& options, const DrawPlan& plan) {
  std::vector<Opponent> ready;
  for (const std::string& name : opponent_names(options)) {
    std::unique_ptr<SandboxedModel>& model = opponents_[name];
    if (!model || !model->worker().link().usable()) {
      model.reset();
      std::vector<std::string> readable = plan.facts.files;
      readable.insert(readable.end(), options_.allow_read.begin(), options_.allow_read.end());
      sandbox::Policy policy = workers_.policy(device(), readable);
      // Only trusted code may write what later problems run.
      if (name == "compile" && !workers_.confinement()) policy.lasting_folder = compiled_code_folder();
      auto worker = std::make_unique<SandboxedWorker>(workers_, workers_.source(), device(), policy);
      worker->load_problem(reference_.setup());
      model = std::make_unique<SandboxedModel>(reference_, std::move(worker), name == "compile");
      model->trust();
    }
    model->instance(plan.instance(0));
    ready.push_back({*model, name, !options.has_baseline_file()});
  }
  return ready;
}

std::uint64_t WarmProblem::warm_opponents(const Options& options, const DrawPlan& plan) {
  const auto lock = base::wait_to_lock(opponents_mutex_, kBaselineIsBusy);
  const Expectation& draw = plan.timed.front();
  const Tolerance tolerance(options);
  std::vector<std::uint64_t> peaks;
  for (const Opponent& opponent : start_opponents(options, plan)) {
    const std::string key =
        fmt::format("{} {} {}", opponent.name, plan.weights[0].training, describe(draw.signature));
    if (!peak_bytes_.contains(key)) {
      // The first call also allocates what the libraries keep, such as cuBLAS's workspace.
      opponent.model.call(draw, nullptr, CallKind::Plain, {}, tolerance);
      peak_bytes_[key] =
          opponent.model.call(draw, nullptr, CallKind::Traced, {.timed = true}, tolerance).peak_bytes;
    }
    peaks.push_back(peak_bytes_[key]);
  }
  return peaks.front();
}

std::optional<std::array<std::unique_lock<std::timed_mutex>, 2>> WarmProblem::lock_if_idle() {
  if (users_ > 0) return std::nullopt;
  std::array locks{std::unique_lock(plans_mutex_, std::try_to_lock),
                   std::unique_lock(opponents_mutex_, std::try_to_lock)};
  if (!locks[0] || !locks[1] || users_ > 0) return std::nullopt;
  return locks;
}

std::optional<WarmProblem::Idle> WarmProblem::idle() {
  const auto lock = lock_if_idle();
  if (!lock) return std::nullopt;
  if (idle_bytes_ == 0) {
    std::vector<int> ids = reference_.process_ids();
    for (const auto& [name, model] : opponents_) {
      if (model) std::ranges::copy(model->worker().link().process_ids(), std::back_inserter(ids));
    }
    if (ids.empty()) return std::nullopt;
    idle_bytes_ = bytes_held_by(device(), ids, reference_.held_bytes());
  }
  return Idle{idle_bytes_, since_use_.load().seconds(), waiting_ > 0, opponents_.contains("compile")};
}

void WarmProblem::trim(std::uint64_t bytes) {
  const auto lock = lock_if_idle();
  const std::uint64_t held = reference_.held_bytes();
  if (!lock || held == bare_bytes_) return;
  reference_.trim(held - std::min(bytes, held));
  if (reference_.held_bytes() == held) bare_bytes_ = held;
  idle_bytes_ = 0;
}

void WarmProblem::release() {
  const auto lock = lock_if_idle();
  if (!lock) return;
  opponents_.clear();
  plans_.clear();
  reference_.stop();
  idle_bytes_ = 0;
}

}  // namespace winnow::judge
