#include "judge/workers/reference_worker.hpp"

#include <fmt/core.h>

#include "base/errors.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "device/lock.hpp"
#include "judge/workers/user_environment.hpp"

namespace winnow::judge {
namespace {

constexpr double kLoadSeconds = 1800;  // A problem may download weights.
constexpr double kSlowDrawSeconds = 15;
constexpr int kNudgedReruns = 8;
constexpr std::size_t kExpectationsKept = 512;
constexpr int kShareOfMemory = 5;  // Cached draws may fill a fifth of the device.
// In float64, inputs and outputs with their copies take about this many times the inputs' own size.
constexpr int kFloat64Growth = 16;

// Whose code the reference worker was in, if it dies during this request.
Fault::Stage stage_of(const Json& request) {
  const std::string operation = request.value("op", "");
  if (operation == "load_problem") return Fault::Stage::Problem;
  if (operation == "inventory") return Fault::Stage::Constructor;
  if (operation == "probe") return Fault::Stage::Inputs;
  const bool runs_forward = operation == "expect" || operation == "contrast" || operation == "census";
  return runs_forward ? Fault::Stage::Forward : Fault::Stage::Worker;
}

template <typename Value>
Value or_blame_problem(base::Result<Value, Fault> result) {
  if (!result) throw blame_problem(result.error());
  return std::move(*result);
}

}  // namespace

std::vector<int> Exchange::descriptors() const {
  std::vector<int> numbers;
  numbers.reserve(memory.size());
  for (const base::UniqueFd& descriptor : memory) numbers.push_back(descriptor.get());
  return numbers;
}

ReferenceWorker::ReferenceWorker(WorkerPool& workers, base::Source problem, const device::Specs& device,
                                 const Options& options)
    : workers_(workers),
      problem_(std::move(problem)),
      device_(device),
      precision_(options.precision),
      mode_(options.mode),
      backward_(options.backward) {}

base::Result<worker::Reply, Fault> ReferenceWorker::exchange_messages(const Json& request,
                                                                      const std::vector<int>& descriptors) {
  const Fault::Stage stage = stage_of(request);
  const double seconds =
      stage == Fault::Stage::Problem || stage == Fault::Stage::Constructor ? kLoadSeconds : patience_.load();
  team_->tell_all(request, descriptors);
  return answer_or_fault(team_->finish(base::Deadline::after(seconds)), stage);
}

base::Result<worker::Reply, Fault> ReferenceWorker::answer_or_fault(RankGroup::Outcome outcome,
                                                                    Fault::Stage stage) {
  auto& reply = outcome.reply;
  if (reply && !reply->body.contains("fault")) return std::move(*reply);

  Fault fault{Fault::Kind::Crash, stage, "", std::nullopt, true};
  if (reply) {
    fault = fault_from_json(reply->body["fault"]);
  } else {
    const worker::Lost& lost = reply.error();
    fault.message =
        fmt::format("the reference worker {}\n{}", lost.description, (*team_)[outcome.rank].output());
    if (lost.how == worker::Lost::How::TimedOut) fault.kind = Fault::Kind::Timeout;
    if (lost.how == worker::Lost::How::FromOutside) fault.stage = Fault::Stage::Worker;
  }
  fault.message = team_->on_rank(outcome.rank) + fault.message;
  fault.fatal = fault.fatal || !team_->usable();
  if (fault.fatal) team_.reset();
  return fault;
}

void ReferenceWorker::start() {
  team_.emplace(workers_.parent(), device_);
  attached_.clear();
  const auto request_for = [](std::size_t) {
    return Json{{"role", "reference"}, {"environment", user_environment()}};
  };
  auto reply =
      answer_or_fault(team_->start(request_for, base::Deadline::after(patience_)), Fault::Stage::Worker);
  if (reply) {
    reply = exchange_messages({{"op", "load_problem"},
                               {"problem", to_json(problem_)},
                               {"precision", base::name_of(precision_)},
                               {"mode", base::name_of(mode_)},
                               {"backward", backward_},
                               {"budget_bytes", device_.memory_bytes / kShareOfMemory / team_->size()}});
  }
  if (!reply) {
    team_.reset();
    throw blame_problem(reply.error());
  }
  const Json& facts = reply->body;
  const std::lock_guard lock(memo_mutex_);
  facts_ = {facts.at("argument_names"), facts.at("declares_domains"), facts.at("training"),
            facts.at("checks_buffers"), facts.at("records_inputs"),   facts.at("input_sets"),
            facts.at("files")};
}

base::Result<worker::Reply, Fault> ReferenceWorker::send(Json request, const Exchange* exchange) {
  const device::DeviceLock use(device_, device::DeviceLock::Purpose::Use);
  const std::lock_guard lock(mutex_);
  if (!team_ || !team_->usable()) start();
  if (exchange != nullptr) {
    request["exchange"] = exchange->id;
    if (attached_.insert(exchange->id).second) {
      const Json attach{{"op", "attach"}, {"exchange", exchange->id}, {"bytes", exchange->bytes}};
      if (auto reply = exchange_messages(attach, exchange->descriptors()); !reply) return reply;
    }
  }
  {
    const std::lock_guard memo_lock(memo_mutex_);
    std::erase_if(released_, [&](int id) { return attached_.erase(id) == 0; });
    request["released"] = std::exchange(released_, {});
  }
  return exchange_messages(request);
}

base::Result<Json, Fault> ReferenceWorker::try_ask(Json request, const Exchange* exchange) {
  auto reply = send(std::move(request), exchange);
  if (reply) return std::move(reply->body);
  // These two are never a reason to skip a draw and try the next.
  const Fault& fault = reply.error();
  if (fault.kind == Fault::Kind::Timeout || fault.stage == Fault::Stage::Worker) throw blame_problem(fault);
  return fault;
}

Json ReferenceWorker::ask(Json request, const Exchange* exchange) {
  return or_blame_problem(try_ask(std::move(request), exchange));
}

std::optional<ProblemFacts> ReferenceWorker::known_facts() {
  const std::lock_guard lock(memo_mutex_);
  return facts_;
}

ProblemFacts ReferenceWorker::facts() {
  if (!known_facts()) ask({{"op", "tidy"}});
  return known_facts().value();
}

Inventory ReferenceWorker::inventory(const Weights& weights) {
  const Json answer = ask({{"op", "inventory"}, {"weights", to_json(weights)}});
  return {state_from_json(answer.at("state")), answer.at("bytes")};
}

base::Result<Json, Fault> ReferenceWorker::probe(const Draw& draw) {
  auto answer = try_ask({{"op", "probe"}, {"draw", to_json(draw)}});
  if (answer && answer->at("bytes").get<std::uint64_t>() * kFloat64Growth > device_.memory_bytes)
    float64_affordable_ = false;
  return answer;
}

Json ReferenceWorker::request(const char* operation, const Expectation& expectation,
                              const Tolerance& tolerance) {
  const Json nudge{{"size", tolerance.nudge(expectation)}, {"reruns", kNudgedReruns}};
  std::vector<int> target_ranks;
  target_ranks.reserve(expectation.targets.size());
  for (const Target& target : expectation.targets) target_ranks.push_back(target.rank);
  return {{"op", operation},
          {"target_ranks", target_ranks},
          {"draw", to_json(expectation.draw)},
          {"float64", expectation.float64},
          {"nudge", expectation.nudged ? nudge : Json(nullptr)},
          {"relative", expectation.nudged ? tolerance.relative(expectation) : 0}};
}

base::Result<Expectation, Fault> ReferenceWorker::fetch(const Expectation& wanted,
                                                        const Tolerance& tolerance) {
  const Json question = request("expect", wanted, tolerance);
  const std::string key = question.dump();
  {
    const std::lock_guard lock(memo_mutex_);
    if (const auto known = expectations_.find(key); known != expectations_.end()) return known->second;
  }
  const auto answer = try_ask(question);
  if (!answer) return answer.error();
  Expectation expectation = expectation_from_json(*answer);
  expectation.draw = wanted.draw;
  expectation.float64 = wanted.float64;
  expectation.nudged = wanted.nudged;
  held_bytes_ = answer->at("held_bytes");
  if (answer->at("float64_seconds") > kSlowDrawSeconds) float64_affordable_ = false;

  const std::lock_guard lock(memo_mutex_);
  if (expectations_.size() >= kExpectationsKept) expectations_.clear();
  return expectations_[key] = std::move(expectation);
}

base::Result<Expectation, Fault> ReferenceWorker::expect(const Draw& draw, const Tolerance& tolerance) {
  auto expectation = fetch({.draw = draw, .float64 = float64_affordable_}, tolerance);
  if (expectation && tolerance.needs_spread(*expectation)) return with_spread(*expectation, tolerance);
  return expectation;
}

Expectation ReferenceWorker::with_spread(const Expectation& expectation, const Tolerance& tolerance) {
  Expectation wanted = expectation;
  wanted.nudged = true;
  return or_blame_problem(fetch(wanted, tolerance));
}

Exchange ReferenceWorker::create_exchange(std::uint64_t bytes) {
  worker::Reply reply = or_blame_problem(send({{"op", "create_exchange"}, {"bytes", bytes}}, nullptr));
  return {++last_exchange_, std::move(reply.descriptors), reply.body.at("bytes")};
}

void ReferenceWorker::release(const Exchange& exchange) noexcept {
  // It goes with the next request, so that a destructor never waits for the worker.
  const std::lock_guard lock(memo_mutex_);
  released_.push_back(exchange.id);
}

}  // namespace winnow::judge
