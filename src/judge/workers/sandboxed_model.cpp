#include "judge/workers/sandboxed_model.hpp"

#include "judge/workers/call_checks.hpp"
#include "sandbox/group.hpp"

namespace winnow::judge {
namespace {

constexpr std::size_t kInstancesKept = 2;
// NaN or -1, and then a huge number, in any dtype: fmaxf hides the one, and an expected -1 would match it.
constexpr std::uint8_t kPoisonNan = 0xFF;
constexpr std::uint8_t kPoisonHuge = 0x7B;

std::string instance_key(const Weights& weights) {
  return fmt::format("{} {}", weights.seed, weights.training);
}

std::string on_draw(const Expectation& expectation) {
  return fmt::format("on draw \"{}\" (seed {}; {})", expectation.draw.label(), expectation.draw.seed,
                     describe(expectation.signature));
}

bool is_wrong(const protocol::Compared& target) { return target.tally.wrong > 0; }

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
}

SandboxedModel::Instance SandboxedModel::instance(const InstanceSpec& spec) {
  Instance made{instance_key(spec.weights), spec.weights};
  const auto known = std::ranges::find(instances_, made.key, &Instance::key);
  if (known != instances_.end()) return *known;

  protocol::Construct request{made.key, made.weights.seed, made.weights.training, compiled_};
  for (; instances_.size() >= kInstancesKept; instances_.pop_front())
    request.forget.push_back(instances_.front().key);
  made.pairing = pair_state(spec.inventory.state, spec.kinds,
                            worker_->ask(request, "in the constructor").state, spec.perturbation);
  made.weights.perturbed = made.pairing.perturbed;
  constexpr std::uint64_t kPaddingBytes = 512;
  send_weights(made, spec.inventory.bytes + kPaddingBytes * spec.inventory.state.size());
  return instances_.emplace_back(std::move(made));
}

void SandboxedModel::send_weights(const Instance& instance, std::uint64_t bytes) {
  protocol::AdoptWeights adopt{instance.key};
  protocol::Names sources;
  for (const Pair& pair : instance.pairing.pairs) {
    adopt.paired.push_back(pair.candidate);
    if (pair.same_order) adopt.counterparts[pair.reference] = pair.candidate;
    if (!pair.copy) continue;
    sources.push_back(pair.reference);
    adopt.names.push_back(pair.candidate);
  }
  if (!sources.empty()) {
    reserve(bytes);
    adopt.staged =
        reference_.ask(protocol::StageWeights{exchange_->id, instance.weights, sources}, &*exchange_);
  }
  worker_->ask(adopt, "while taking the reference's weights");
}

protocol::StageInputs SandboxedModel::slots_for(std::span<const Expectation> draws,
                                                const Tolerance& tolerance) {
  const std::uint64_t slot_bytes =
      std::ranges::max_element(draws, {}, &Expectation::exchange_bytes)->exchange_bytes;
  reserve(slot_bytes * draws.size());
  poison_ = poison_ == kPoisonNan ? kPoisonHuge : kPoisonNan;
  protocol::StageInputs slots{exchange_->id, {}, slot_bytes, poison_};
  for (const Expectation& draw : draws) slots.runs.push_back(run_of(draw, tolerance));
  return slots;
}

protocol::CallSetup SandboxedModel::stage(const Expectation& draw, const Tolerance& tolerance) {
  return stage({&draw, 1}, slots_for({&draw, 1}, tolerance));
}

protocol::CallSetup SandboxedModel::stage(std::span<const Expectation> draws,
                                          const protocol::StageInputs& slots) {
  const Expectation& expectation = draws.front();
  protocol::CallSetup setup{instance_key(expectation.draw.weights), reference_.ask(slots, &*exchange_)};
  for (std::size_t i = 0; expectation.random && i < draws.size(); ++i)
    setup.seeds.push_back(draws[i].draw.call_seed());
  const auto instance = std::ranges::find(instances_, setup.instance, &Instance::key);
  for (const Pair& pair : instance->pairing.pairs) {
    if (std::ranges::count(expectation.carried, pair.reference) > 0) setup.carried.push_back(pair.candidate);
  }
  return setup;
}

std::optional<Finding> SandboxedModel::check_values(CallResult& result, const Expectation* own,
                                                    const Tolerance& tolerance, std::uint64_t slot_offset) {
  const Expectation& expectation = result.expectation;
  const auto differences = [&](bool explain) {
    const auto allowances =
        by_target_rank(tolerance.allowances(expectation, own), expectation, reference_.device());
    return reference_.ask(protocol::CheckExchange{exchange_->id, slot_offset, run_of(expectation, tolerance),
                                                  allowances, poison_, explain},
                          &*exchange_);
  };
  protocol::Differences found = differences(false);
  if (trusted_) return std::nullopt;
  if (auto finding = check_inputs(found.inputs, expectation)) return finding;
  if (std::ranges::any_of(found.targets, is_wrong)) {
    result.expectation = reference_.with_spread(expectation, tolerance);
    found = differences(true);
  }
  std::ranges::transform(found.targets, std::back_inserter(result.tallies), &protocol::Compared::tally);
  const auto wrong = std::ranges::find_if(found.targets, is_wrong);
  if (wrong == found.targets.end()) return std::nullopt;
  return mismatch(expectation.targets[wrong - found.targets.begin()], wrong->explanation);
}

CallResult SandboxedModel::call(const Expectation& expectation, const Expectation* own, CallKind kind,
                                measure::CallPlan plan, const Tolerance& tolerance) {
  plan.restored = !expectation.carried.empty();
  const protocol::Call request{stage(expectation, tolerance), kind, plan, poison_};
  const std::string where = (plan.timed ? "in a timed call " : "") + on_draw(expectation);
  // On the CPU, a pause in a traced call would count as some operator's time.
  const Charge charge = plan.timed                 ? Charge::Alone
                        : kind == CallKind::Traced ? Charge::Unbroken
                                                   : Charge::Budget;
  const protocol::Returned returned = worker_->ask(request, where, charge);

  CallResult result{returned.record, returned.peak_bytes, {}, expectation};
  result.finding = check_answer(returned, expectation);
  if (!result.finding) result.finding = check_values(result, own, tolerance);
  if (result.finding) result.finding->message = where + ": " + result.finding->message;
  return result;
}

BurstResult SandboxedModel::burst(std::span<const Expectation> draws, const std::vector<int>& groups,
                                  const Tolerance& tolerance) {
  const std::string where = "in a timed call ";
  protocol::StageInputs slots = slots_for(draws, tolerance);
  slots.reveal = false;
  worker_->ask(protocol::PrepareBurst{stage(draws, slots), groups}, "before timed calls", Charge::Alone);
  // The worker is stopped from here until the judge's clock starts.
  slots.reveal = true;
  reference_.ask(slots, &*exchange_);
  const std::vector<int> processes = worker_->link().process_ids();
  const double waited = sandbox::seconds_kept_waiting(processes);
  const auto times = worker_->ask(protocol::RunBurst{}, where + on_draw(draws.front()), Charge::Alone);
  BurstResult result{times.host_us, worker_->last_round_trip_us(),
                     1e6 * (sandbox::seconds_kept_waiting(processes) - waited), times.reuses_outputs};
  if (result.host_us.size() != groups.size())
    throw failure(Verdict::Crashed, Code::Crash,
                  "the process sent the judge the times of other calls than it was asked for");

  for (std::size_t i = 0; i < draws.size() && !trusted_ && !result.reuses_outputs && !result.wrong_call;
       ++i) {
    CallResult call{.expectation = draws[i]};
    call.finding = check_values(call, nullptr, tolerance, i * slots.slot_bytes);
    if (!call.finding) continue;
    call.finding->message = where + on_draw(draws[i]) + ": " + call.finding->message;
    result.wrong_call = std::move(call);
  }
  return result;
}

protocol::Probed SandboxedModel::probe(protocol::ProbeKind kind, const Expectation& expectation,
                                       const Tolerance& tolerance) {
  return worker_->ask(protocol::Probe{stage(expectation, tolerance), kind}, on_draw(expectation),
                      Charge::Alone);
}

std::uint64_t SandboxedModel::repeat(const Expectation& expectation, double seconds,
                                     const Tolerance& tolerance) {
  return worker_
      ->ask(protocol::Repeat{stage(expectation, tolerance), seconds},
            "in calls back to back " + on_draw(expectation), Charge::Alone)
      .calls;
}

}  // namespace winnow::judge
