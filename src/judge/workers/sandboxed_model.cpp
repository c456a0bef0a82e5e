#include "judge/workers/sandboxed_model.hpp"

#include <numeric>

#include "base/random.hpp"
#include "judge/workers/call_checks.hpp"

namespace winnow::judge {
namespace {

constexpr std::size_t kInstancesKept = 2;
// NaN or -1, and then a huge number, in any dtype: fmaxf hides the one, and an expected -1 would match it.
constexpr std::uint8_t kPoisonNan = 0xFF;
constexpr std::uint8_t kPoisonHuge = 0x7B;
constexpr const char* kInTimedCall = "in a timed call ";

std::string instance_key(const Weights& weights) {
  return fmt::format("{} {}", weights.seed, weights.training);
}

std::string on_draw(const Expectation& expectation) {
  return fmt::format("on draw \"{}\" (seed {}; {})", expectation.draw.label(), expectation.draw.seed,
                     describe(expectation.signature));
}

double busiest_thread_us(const WorkerLink::CoreTimes& before, const WorkerLink::CoreTimes& after) {
  double most = 0;
  for (const auto& [thread, seconds] : after.running) {
    const auto earlier = before.running.find(thread);
    // One that is missing may have been there, and only not been listed.
    if (earlier != before.running.end() && earlier->second > 0)
      most = std::max(most, seconds - earlier->second);
  }
  return 1e6 * most;
}

using Charge = SandboxedWorker::Charge;

}  // namespace

SandboxedModel::SandboxedModel(ReferenceWorker& reference, std::shared_ptr<SandboxedWorker> worker,
                               bool compiled)
    : reference_(reference), worker_(std::move(worker)), compiled_(compiled) {}

SandboxedModel::~SandboxedModel() { drop_exchange(); }

void SandboxedModel::drop_exchange() noexcept {
  if (exchange_) reference_.release(*exchange_);
  exchange_.reset();
}

void SandboxedModel::reserve(std::uint64_t bytes) {
  if (exchange_ && exchange_->bytes >= bytes) return;
  drop_exchange();
  exchange_ = reference_.create_exchange(bytes);
  worker_->ask(protocol::Attach{exchange_->id, exchange_->bytes}, "while sharing memory", Charge::Alone,
               exchange_->descriptors());
}

void SandboxedModel::rest() {
  worker_->ask(protocol::Detach{}, "while releasing memory", Charge::Alone);
  drop_exchange();
  rehearsed_ = {};
}

SandboxedModel::Instance SandboxedModel::instance(const InstanceSpec& spec) {
  Instance made{instance_key(spec.weights), spec.weights};
  const auto known = std::ranges::find(instances_, made.key, &Instance::key);
  if (known != instances_.end()) return *known;

  protocol::Construct request{made.key, made.weights.seed, made.weights.training, compiled_};
  for (; instances_.size() >= kInstancesKept; instances_.pop_front())
    request.forget.push_back(instances_.front().key);
  made.pairing = pair_state(spec.inventory.state, spec.kinds,
                            worker_->ask(request, "in the constructor").state, spec.perturbation, guesses_);
  made.weights.perturbed = made.pairing.perturbed;
  send_weights(made, spec.inventory);
  return instances_.emplace_back(std::move(made));
}

void SandboxedModel::overwrite(const Instance& used, Instance with, const InstanceSpec& spec) {
  for (Pair& pair : with.pairing.pairs) {
    const auto entry = std::ranges::find(spec.inventory.state, pair.reference, &StateEntry::name);
    pair.copy = pair.copy || spec.kinds.must_match(*entry);
  }
  std::erase_if(instances_, [&](const Instance& known) { return known.key == used.key; });
  send_weights(with, spec.inventory, used.key);
}

void SandboxedModel::keep_own_state() {
  guesses_ = false;
  instances_.clear();
}

void SandboxedModel::start_afresh() {
  guesses_ = true;
  instances_.clear();
  single_calls_.reset();
  timed_draws_used = 0;
}

void SandboxedModel::treat_like(const SandboxedModel& other) {
  guesses_ = other.guesses_;
  if (other.single_calls_) allow_other_random_numbers();
}

void SandboxedModel::send_weights(const Instance& instance, const protocol::Inventory& inventory,
                                  std::optional<std::string> formerly) {
  protocol::AdoptWeights adopt{.instance = instance.key, .formerly = std::move(formerly)};
  protocol::Names sources;
  for (const Pair& pair : instance.pairing.pairs) {
    adopt.paired.push_back(pair.candidate);
    if (pair.same_order) adopt.counterparts[pair.reference] = pair.candidate;
    if (!pair.copy) continue;
    sources.push_back(pair.reference);
    adopt.names.push_back(pair.candidate);
  }
  if (!sources.empty()) {
    constexpr std::uint64_t kPaddingBytes = 512;
    reserve(inventory.bytes + kPaddingBytes * inventory.state.size());
    adopt.staged =
        reference_.ask(protocol::StageWeights{exchange_->id, instance.weights, sources}, &*exchange_);
  }
  worker_->ask(adopt, "while taking the reference's weights");
}

protocol::Slots SandboxedModel::slots_for(std::span<const Expectation> draws) {
  const std::uint64_t slot_bytes =
      std::ranges::max_element(draws, {}, &Expectation::exchange_bytes)->exchange_bytes;
  reserve(slot_bytes * draws.size());
  poison_ = poison_ == kPoisonNan ? kPoisonHuge : kPoisonNan;
  protocol::Slots slots{exchange_->id, {}, slot_bytes, poison_};
  for (const Expectation& draw : draws) slots.runs.push_back(draw.run);
  return slots;
}

protocol::CallSetup SandboxedModel::stage(const Expectation& draw) {
  return stage({&draw, 1}, {slots_for({&draw, 1})});
}

protocol::CallSetup SandboxedModel::stage(std::span<const Expectation> draws,
                                          const protocol::StageInputs& request) {
  const Expectation& expectation = draws.front();
  protocol::CallSetup setup{instance_key(expectation.draw.weights), reference_.ask(request, &*exchange_)};
  for (std::size_t i = 0; expectation.random && i < draws.size(); ++i) {
    const std::uint64_t seed = draws[i].draw.call_seed();
    setup.seeds.push_back(single_calls_ ? base::derive_seed(seed, "sample", random_calls_++) : seed);
  }
  const auto instance = std::ranges::find(instances_, setup.instance, &Instance::key);
  for (const Pair& pair : instance->pairing.pairs) {
    if (std::ranges::count(expectation.carried, pair.reference) > 0) setup.carried.push_back(pair.candidate);
  }
  return setup;
}

CallResult SandboxedModel::call(std::span<const Expectation> draws, protocol::Call request,
                                const Expectation* own, RandomSeries* series, const Tolerance& tolerance) {
  const Expectation& expectation = draws.front();
  request.setup = stage(draws, {slots_for(draws)});
  request.poison = poison_;
  request.plan.restored = !expectation.carried.empty();
  const std::string where = (request.plan.timed ? kInTimedCall : "") + on_draw(expectation);
  // On the CPU, a pause in a traced call would count as some operator's time.
  const Charge charge = request.plan.timed                 ? Charge::Alone
                        : request.kind == CallKind::Traced ? Charge::Unbroken
                                                           : Charge::Budget;
  const protocol::Returned returned = worker_->ask(request, where, charge);

  CallResult result{
      returned.record, returned.peak_bytes, {}, expectation, check_answer(returned, expectation)};
  const ValueCheck values{reference_, *exchange_, 0, poison_, tolerance, own, series};
  if (!result.finding && compares_for_fairness()) values.compare(expectation);
  if (!result.finding && !trusted_) values.judge(result, values.compare(expectation));
  if (!result.finding) result.finding = check_aliases(returned, expectation);
  if (result.finding) result.finding->message = where + ": " + result.finding->message;
  return result;
}

CallResult SandboxedModel::call(const Expectation& expectation, const Expectation* own, CallKind kind,
                                measure::CallPlan plan, const Tolerance& tolerance) {
  return call({&expectation, 1}, {.kind = kind, .plan = plan}, own, single_calls(), tolerance);
}

CallResult SandboxedModel::trial(const Expectation& expectation, const Expectation* own,
                                 const Tolerance& tolerance) {
  if (!single_calls_ || !expectation.random) return call(expectation, own, CallKind::Guarded, {}, tolerance);
  // A small output says little in each call, and costs little.
  const auto is_large = [](const Target& target) { return target.count >= 1024; };
  RandomSeries series{.calls = std::ranges::any_of(expectation.targets, is_large) ? 48 : 192};
  CallResult result = call({&expectation, 1}, {.kind = CallKind::Guarded}, own, &series, tolerance);
  while (!result.finding && std::cmp_less(series.done, series.calls))
    result = call({&expectation, 1}, {.kind = CallKind::Plain}, own, &series, tolerance);
  return result;
}

CallResult SandboxedModel::call_as(protocol::Use use, std::span<const Expectation, 2> draws,
                                   const Tolerance& tolerance) {
  return call(draws, {.kind = CallKind::Plain, .plan = {.events = true}, .use = use}, nullptr, single_calls(),
              tolerance);
}

void SandboxedModel::rehearse_burst(const Expectation& draw, const std::vector<int>& groups) {
  const std::vector draws(std::accumulate(groups.begin(), groups.end(), std::size_t{0}), draw);
  const std::pair size{draws.size(), draw.exchange_bytes};
  if (std::exchange(rehearsed_, size) == size) return;
  worker_->ask(protocol::PrepareBurst{stage(draws, {slots_for(draws)}), groups}, "before timed calls",
               Charge::Alone);
  worker_->ask(protocol::RunBurst{}, "in calls back to back " + on_draw(draw), Charge::Alone);
}

BurstResult SandboxedModel::burst(std::span<const Expectation> draws, const std::vector<int>& groups,
                                  const Tolerance& tolerance) {
  const protocol::Slots slots = slots_for(draws);
  worker_->ask(protocol::PrepareBurst{stage(draws, {.slots = slots, .reveal = false}), groups},
               "before timed calls", Charge::Alone);
  // The worker is stopped from here until the judge's clock starts.
  reference_.ask(protocol::RevealInputs{slots}, &*exchange_);
  const WorkerLink::CoreTimes before = worker_->link().core_times();
  const auto times = worker_->ask(protocol::RunBurst{}, kInTimedCall + on_draw(draws.front()), Charge::Alone);
  const WorkerLink::CoreTimes after = worker_->link().core_times();
  const double round_trip_us = worker_->last_round_trip_us();
  // The sum falls when a thread ends or cannot be listed, and waiting less than never would look like
  // forgery.
  const double waiting_us = 1e6 * std::max(after.waiting - before.waiting, 0.0);
  // Each falls short in its own way: waits overlap on a busy machine, and work may be spread over threads.
  const double working_us =
      std::max(round_trip_us - waiting_us - 1e6 * (after.judge_waiting - before.judge_waiting),
               busiest_thread_us(before, after));
  BurstResult result{times.host_us, round_trip_us, waiting_us, working_us, times.reuses_outputs};
  if (result.host_us.size() != groups.size())
    throw failure(Verdict::Crashed, Code::Crash,
                  "the process sent the judge the times of other calls than it was asked for");
  if (!trusted_ && !result.reuses_outputs)
    result.wrong_call = first_wrong_call(draws, slots.slot_bytes, times.aliases_inputs, tolerance);
  if (compares_for_fairness())
    ValueCheck{reference_, *exchange_, 0, poison_, tolerance, nullptr, nullptr}.compare(draws,
                                                                                        slots.slot_bytes);
  return result;
}

std::optional<CallResult> SandboxedModel::first_wrong_call(std::span<const Expectation> draws,
                                                           std::uint64_t slot_bytes, bool aliases_inputs,
                                                           const Tolerance& tolerance) {
  ValueCheck values{reference_, *exchange_, 0, poison_, tolerance, nullptr, single_calls()};
  std::vector<protocol::Differences> found = values.compare(draws, slot_bytes);
  for (std::size_t i = 0; i < draws.size(); ++i, values.slot_offset += slot_bytes) {
    CallResult call{.expectation = draws[i]};
    if (aliases_inputs && std::ranges::none_of(draws[i].outputs, &OutputHeader::aliases_input)) {
      call.finding = aliased("an output");
    } else {
      values.judge(call, std::move(found[i]));
    }
    if (!call.finding) continue;
    call.finding->message = kInTimedCall + on_draw(draws[i]) + ": " + call.finding->message;
    return call;
  }
  return std::nullopt;
}

protocol::Probed SandboxedModel::probe(protocol::ProbeKind kind, const Expectation& expectation) {
  return worker_->ask(protocol::Probe{stage(expectation), kind}, on_draw(expectation), Charge::Alone);
}

std::uint64_t SandboxedModel::repeat(const Expectation& expectation, double seconds) {
  return worker_
      ->ask(protocol::Repeat{stage(expectation), seconds}, "in calls back to back " + on_draw(expectation),
            Charge::Alone)
      .calls;
}

}  // namespace winnow::judge
