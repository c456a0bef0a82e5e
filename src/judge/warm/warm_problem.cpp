#include "judge/warm/warm_problem.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash.hpp"
#include "base/names.hpp"
#include "base/random.hpp"
#include "device/lock.hpp"

namespace winnow::judge {
namespace {

constexpr std::size_t kPlansKept = 4;
constexpr std::size_t kSessionsKept = 32;
constexpr double kWarmShareOfMemory = 0.3;

std::vector<std::string> opponent_names(Baseline baseline) {
  if (baseline == Baseline::Both) return {"eager", "compile"};
  return {base::name_of(baseline)};
}

}  // namespace

WarmProblem::WarmProblem(WorkerPool& workers, SizedProblem problem, const device::Specs& device,
                         const Options& options)
    : workers_(workers),
      reference_(workers, std::move(problem.source), device, options),
      sizes_(std::move(problem.changes)),
      secret_seed_(base::random_seed() >> 16) {}

Options WarmProblem::with_problem_files(Options options) {
  for (const std::string& file : reference_.facts().files) options.allow_read.push_back(file);
  return options;
}

std::shared_ptr<const DrawPlan> WarmProblem::plan(const Options& options) {
  return plan(options,
              options.mode == Mode::Auto ? reference_.facts().training : options.mode == Mode::Train);
}

std::shared_ptr<const DrawPlan> WarmProblem::plan(const Options& options, bool training) {
  const std::string key = fmt::format("{} {} {} {} {}", seed(options), training, options.trials,
                                      base::name_of(options.draws), options.tolerance.value_or(-1));
  const device::DeviceLock use(reference_.device(), device::DeviceLock::Purpose::Use);
  const std::lock_guard lock(mutex_);
  // One request may run the reference ten times.
  reference_.allow_seconds(2 * options.timeout);
  const auto known =
      std::find_if(plans_.begin(), plans_.end(), [&](const auto& entry) { return entry.first == key; });
  if (known != plans_.end()) return known->second;
  if (plans_.size() == kPlansKept) plans_.pop_front();
  return plans_
      .emplace_back(key,
                    std::make_shared<const DrawPlan>(make_plan(reference_, options, seed(options), training)))
      .second;
}

std::vector<Opponent> WarmProblem::opponents(const Options& options, const DrawPlan& plan) {
  const device::Specs& device = reference_.device();
  const device::DeviceLock use(device, device::DeviceLock::Purpose::Use);
  const std::lock_guard lock(mutex_);
  std::vector<Opponent> ready;
  for (const std::string& name : opponent_names(options.baseline)) {
    std::unique_ptr<SandboxedModel>& station = opponents_[name];
    if (!station || !station->runner().usable()) {
      station.reset();
      auto runner = std::make_unique<SandboxedWorker>(workers_, workers_.parent(), device,
                                                      workers_.policy(device, with_problem_files(options)));
      runner->load_problem(reference_.problem(), options);
      station = std::make_unique<SandboxedModel>(reference_, std::move(runner), name == "compile");
    }
    station->instance(plan, 0);
    ready.push_back({*station, name});
  }
  return ready;
}

std::uint64_t WarmProblem::reference_peak_bytes(const Options& options, const DrawPlan& plan) {
  const std::string key =
      fmt::format("{} {}", plan.weights[0].training, describe(plan.timed.front().signature));
  if (!reference_peak_bytes_.contains(key)) {
    SandboxedModel& station = opponents(options, plan).front().station;
    // The first call also allocates what the libraries keep, such as cuBLAS's workspace.
    station.call(plan.timed.front(), nullptr, CallKind::Plain, {.timed = true}, Tolerance(options));
    reference_peak_bytes_[key] =
        station.call(plan.timed.front(), nullptr, CallKind::Traced, {.timed = true}, Tolerance(options))
            .peak_bytes;
  }
  return reference_peak_bytes_[key];
}

std::uint64_t WarmProblem::bytes() const {
  const std::uint64_t workers =
      reference_.device().id.is_cuda() ? std::uint64_t{1500} << 20 : std::uint64_t{400} << 20;
  return (workers + reference_.held_bytes()) * std::max<std::size_t>(reference_.device().ranks.size(), 1);
}

std::shared_ptr<WarmProblem> WarmProblems::open(const base::Source& problem, const Options& options) {
  const device::Specs& device = workers_.specs(options.device, options.ranks);
  SizedProblem sized = sizer_.apply(base::located(problem), options);
  const std::string key = base::LabelledHash()
                              .add("name", sized.source.name)
                              .add("text", sized.source.text)
                              .add("folder", sized.source.folder)
                              .add("sizes", render(sized.changes))
                              .add("device", device.id.name())
                              .add("precision", base::name_of(options.precision))
                              .add("ranks", std::to_string(options.ranks))
                              .add("mode", base::name_of(options.mode))
                              .add("backward", options.backward ? "yes" : "no")
                              .add("readable", fmt::format("{}", fmt::join(options.allow_read, "\n")))
                              .hex();
  const std::lock_guard lock(mutex_);
  const auto known =
      std::find_if(recent_.begin(), recent_.end(), [&](const auto& entry) { return entry.first == key; });
  if (known != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, known);
  } else {
    recent_.emplace_front(key, std::make_shared<WarmProblem>(workers_, std::move(sized), device, options));
  }
  auto opened = recent_.front().second;

  double bytes = 0;
  std::size_t count = 0;
  recent_.remove_if([&](const auto& entry) {
    if (entry.second->reference().device().id != device.id) return false;
    bytes += static_cast<double>(entry.second->bytes());
    const bool over =
        ++count > kSessionsKept || bytes > kWarmShareOfMemory * static_cast<double>(device.memory_bytes);
    return over && entry.second.use_count() == 1;
  });
  return opened;
}

}  // namespace winnow::judge
