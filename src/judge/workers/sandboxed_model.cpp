#include "judge/workers/sandboxed_model.hpp"

#include "judge/workers/call_checks.hpp"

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

protocol::CallSetup SandboxedModel::stage(const Expectation& expectation, const Tolerance& tolerance,
                                          const Rehearsal& rehearsal) {
  // During a rehearsal, the real inputs wait where the outputs will go.
  reserve(rehearsal.calls > 0 ? 2 * expectation.exchange_bytes : expectation.exchange_bytes);
  poison_ = poison_ == kPoisonNan ? kPoisonHuge : kPoisonNan;
  protocol::StageInputs request{exchange_->id, run_of(expectation, tolerance), poison_};
  if (rehearsal.calls > 0) request.rehearsal = run_of(*rehearsal.draw, tolerance);

  protocol::CallSetup setup{
      instance_key(expectation.draw.weights), reference_.ask(request, &*exchange_), {}, rehearsal.calls};
  if (expectation.random) setup.seed = expectation.draw.call_seed();
  const auto instance = std::ranges::find(instances_, setup.instance, &Instance::key);
  for (const Pair& pair : instance->pairing.pairs) {
    if (std::ranges::count(expectation.carried, pair.reference) > 0) setup.carried.push_back(pair.candidate);
  }
  return setup;
}

std::optional<Finding> SandboxedModel::check_values(CallResult& result, const Expectation* own,
                                                    const Tolerance& tolerance) {
  const Expectation& expectation = result.expectation;
  const auto differences = [&](bool explain) {
    const auto allowances =
        by_target_rank(tolerance.allowances(expectation, own), expectation, reference_.device());
    return reference_.ask(
        protocol::CheckExchange{exchange_->id, run_of(expectation, tolerance), allowances, poison_, explain},
        &*exchange_);
  };
  protocol::Differences found = differences(false);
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
                                const measure::CallPlan& plan, const Tolerance& tolerance,
                                const Rehearsal& rehearsal) {
  const protocol::Call request{stage(expectation, tolerance, rehearsal), kind, plan, poison_};
  const std::string where = (plan.timed ? "in a timed call " : "") + on_draw(expectation);
  // On the CPU, a pause in a traced call would count as some operator's time.
  const Charge charge = plan.timed                 ? Charge::Alone
                        : kind == CallKind::Traced ? Charge::Unbroken
                                                   : Charge::Budget;
  const protocol::Returned returned = worker_->ask(request, where, charge);

  CallResult result{returned.record, worker_->last_round_trip_us(), returned.peak_bytes, {}, expectation};
  result.finding = check_answer(returned, expectation);
  if (!result.finding) result.finding = check_values(result, own, tolerance);
  if (result.finding) result.finding->message = where + ": " + result.finding->message;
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
