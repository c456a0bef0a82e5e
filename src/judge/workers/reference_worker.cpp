#include "judge/workers/reference_worker.hpp"

#include "base/waiting.hpp"
#include "judge/workers/problem_start.hpp"

namespace winnow::judge {
namespace {

constexpr double kSlowDrawSeconds = 15;
constexpr int kNudgedReruns = 8;
constexpr std::size_t kExpectationsKept = 4096;
constexpr int kShareOfMemory = 5;  // Cached draws may fill a fifth of the device.
// In float64, inputs and outputs with their copies take about this many times the inputs' own size.
constexpr int kFloat64Growth = 16;

protocol::Run run_of(const Expectation& expectation, const Tolerance& tolerance) {
  protocol::Run run{expectation.draw, expectation.float64, std::nullopt, expectation.passing};
  if (expectation.nudged)
    run.nudge = {tolerance.nudge(expectation), kNudgedReruns, tolerance.relative(expectation)};
  return run;
}

}  // namespace

std::vector<int> Exchange::descriptors() const {
  std::vector<int> numbers(memory.size());
  std::ranges::transform(memory, numbers.begin(), &base::UniqueFd::get);
  return numbers;
}

protocol::Allowances by_target_rank(const std::vector<compare::Allowance>& allowances,
                                    const Expectation& expectation, const device::Specs& device) {
  protocol::Allowances parted;
  parted.each.resize(rank_count(device));
  for (std::size_t i = 0; i < allowances.size(); ++i)
    parted.each[expectation.targets[i].rank].push_back(allowances[i]);
  return parted;
}

ReferenceWorker::ReferenceWorker(WorkerPool& workers, problem::Problem problem, const ProblemOptions& options,
                                 std::shared_ptr<base::WatchedFiles> files)
    : workers_(workers),
      setup_{std::move(problem), options.precision, options.mode},
      device_(workers.specs(options.device, options.ranks)),
      backward_(options.backward),
      allow_read_(options.allow_read),
      files_(std::move(files)) {}

ReferenceWorker::Turn::Turn(ReferenceWorker& reference) : lock_(reference.mutex_, std::defer_lock) {
  constexpr std::chrono::milliseconds kWhileOnTheDevice(50);
  for (base::Wait wait;; wait.go_on("the reference, which is working for another candidate")) {
    use_.reset();
    use_.emplace(reference.device_, device::DeviceLock::Purpose::Use);
    const bool is_free = lock_.try_lock_for(kWhileOnTheDevice);
    const std::lock_guard lock(reference.memo_mutex_);
    if (is_free) {
      reference.recall_ = {};
      recall_ = reference.recall_.get_token();
      return;
    }
    // This thread is measuring, so the request that is running has been stopped for its sake.
    if (use_->is_nested()) reference.recall_.request_stop();
  }
}

base::Deadline ReferenceWorker::deadline_for(Fault::Stage stage) const {
  const bool loads = stage == Fault::Stage::Problem || stage == Fault::Stage::Constructor;
  return base::Deadline::after(loads ? load_seconds(workers_) : patience_.load());
}

Fault ReferenceWorker::fault_of(const Trouble& trouble, Fault::Stage blamed) {
  using How = worker::Lost::How;
  Fault fault{Fault::Kind::Crash, blamed, "the reference worker asked for a build", std::nullopt, true};
  if (const auto* lost = std::get_if<worker::Lost>(&trouble.what)) {
    fault.message =
        fmt::format("the reference worker {}\n{}", lost->description, link_->output(trouble.rank));
    if (lost->how == How::TimedOut) fault.kind = Fault::Kind::Timeout;
    if (lost->how == How::FromOutside || lost->how == How::Garbled) fault.stage = Fault::Stage::Worker;
  } else if (const auto* told = std::get_if<Fault>(&trouble.what)) {
    fault = *told;
  }
  fault.message = link_->place_of(trouble.rank) + fault.message;
  fault.fatal = fault.fatal || blamed == Fault::Stage::Problem || !link_->usable();
  if (fault.fatal) link_.reset();
  if (fault.kind == Fault::Kind::Timeout || fault.stage == Fault::Stage::Worker) throw blame_problem(fault);
  return fault;
}

void ReferenceWorker::start(Turn& turn) {
  link_ = workers_.source().fork(rank_count(device_));
  attached_.clear();
  const auto started =
      start_for_problem(workers_, *link_, device_, deadline_for(Fault::Stage::Worker), files_, allow_read_);
  if (!started) throw blame_problem(fault_of(started.error(), Fault::Stage::Worker));
  auto facts = or_blame_problem(send(
      turn,
      protocol::LoadReference{setup_, backward_, device_.memory_bytes / kShareOfMemory / link_->size()}));
  if (workers_.confinement()) facts.files.clear();  // They would be opened to the other workers.
  const std::lock_guard lock(memo_mutex_);
  facts_ = std::move(facts);
}

void ReferenceWorker::prepare(Turn& turn, const Exchange* exchange) {
  if (!link_ || !link_->usable()) start(turn);
  protocol::Release release;
  {
    const std::lock_guard lock(memo_mutex_);
    release.exchanges = std::exchange(released_, {});
  }
  std::erase_if(release.exchanges, [&](int id) { return attached_.erase(id) == 0; });
  if (!release.exchanges.empty()) or_blame_problem(send(turn, release));
  if (exchange != nullptr && attached_.insert(exchange->id).second)
    or_blame_problem(send(turn, protocol::Attach{exchange->id, exchange->bytes}, exchange->descriptors()));
}

std::optional<protocol::ProblemFacts> ReferenceWorker::known_facts() {
  const std::lock_guard lock(memo_mutex_);
  return facts_;
}

protocol::ProblemFacts ReferenceWorker::facts() {
  if (!known_facts()) ask(protocol::Release{});  // Any request starts it.
  return known_facts().value();
}

base::Result<protocol::Drawn, Fault> ReferenceWorker::draw_inputs(const Draw& draw) {
  auto drawn = try_ask(protocol::DrawInputs{draw});
  if (drawn && drawn->bytes * kFloat64Growth > device_.memory_bytes) float64_affordable_ = false;
  return drawn;
}

base::Result<Expectation, Fault> ReferenceWorker::fetch(const Expectation& wanted,
                                                        const Tolerance& tolerance) {
  const protocol::Expect request{run_of(wanted, tolerance)};
  const std::string key = base::dump_json(base::json_of(request.run));
  {
    const std::lock_guard lock(memo_mutex_);
    if (const auto known = expectations_.find(key); known != expectations_.end()) return known->second;
  }
  auto expectation = try_ask(request);
  if (!expectation) return expectation;
  expectation->draw = wanted.draw;
  expectation->run = key;
  expectation->float64 = wanted.float64;
  expectation->nudged = wanted.nudged;
  expectation->passing = wanted.passing;
  held_bytes_ = expectation->held_bytes;
  if (expectation->float64_seconds > kSlowDrawSeconds) float64_affordable_ = false;
  const std::lock_guard lock(memo_mutex_);
  if (expectations_.size() >= kExpectationsKept) expectations_.clear();
  return expectations_[key] = std::move(*expectation);
}

base::Result<Expectation, Fault> ReferenceWorker::expect(
    const Draw& draw, const Tolerance& tolerance, const std::function<bool(const Expectation&)>& usable) {
  const bool passing = draw.variant == Variant::Hard || draw.variant == Variant::Resized;
  auto expectation = fetch({.draw = draw, .float64 = float64_affordable_, .passing = passing}, tolerance);
  if (expectation && tolerance.needs_spread(*expectation) && (!usable || usable(*expectation)))
    return with_spread(*expectation, tolerance);
  return expectation;
}

base::Result<Expectation, Fault> ReferenceWorker::expect_in_passing(const Draw& draw,
                                                                    const Tolerance& tolerance) {
  return fetch({.draw = draw, .float64 = false, .passing = true}, tolerance);
}

Expectation ReferenceWorker::with_spread(const Expectation& expectation, const Tolerance& tolerance) {
  Expectation wanted = expectation;
  wanted.nudged = true;
  if (wanted.passing) wanted.float64 = float64_affordable_;
  return or_blame_problem(fetch(wanted, tolerance));
}

Exchange ReferenceWorker::create_exchange(std::uint64_t bytes) {
  protocol::SharedMemory made = ask(protocol::CreateExchange{bytes});
  return {++last_exchange_, std::move(made.descriptors), made.bytes};
}

void ReferenceWorker::release(const Exchange& exchange) noexcept {
  // It goes before the next request, so that a destructor never waits for the worker.
  const std::lock_guard lock(memo_mutex_);
  released_.push_back(exchange.id);
}

std::vector<int> ReferenceWorker::process_ids() {
  const std::lock_guard lock(mutex_);
  return link_ ? link_->process_ids() : std::vector<int>{};
}

void ReferenceWorker::trim(std::uint64_t keep_bytes) {
  held_bytes_ = ask(protocol::Release{.keep_bytes = keep_bytes}).held_bytes;
}

void ReferenceWorker::stop() {
  const std::scoped_lock lock(mutex_, memo_mutex_);
  link_.reset();
  expectations_.clear();
  held_bytes_ = 0;
}

}  // namespace winnow::judge
