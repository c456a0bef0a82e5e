#include "judge/workers/sandboxed_model.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/names.hpp"
#include "base/random.hpp"
#include "compare/json.hpp"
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

bool any_wrong(const std::vector<compare::Tally>& tallies) {
  return std::any_of(tallies.begin(), tallies.end(),
                     [](const compare::Tally& tally) { return tally.wrong > 0; });
}

}  // namespace

SandboxedModel::SandboxedModel(ReferenceWorker& reference, std::unique_ptr<SandboxedWorker> runner,
                               bool compiled)
    : reference_(reference), runner_(std::move(runner)), compiled_(compiled) {}

SandboxedModel::~SandboxedModel() { drop_exchange(); }

void SandboxedModel::drop_exchange() noexcept {
  if (exchange_) reference_.release(*exchange_);
  exchange_.reset();
}

void SandboxedModel::reserve(std::uint64_t bytes) {
  if (exchange_ && exchange_->bytes >= bytes) return;
  drop_exchange();
  exchange_ = reference_.create_exchange(bytes);
  runner_->ask({{"op", "attach"}, {"bytes", exchange_->bytes}}, "while sharing memory",
               SandboxedWorker::Charge::Alone, exchange_->descriptors());
}

void SandboxedModel::rest() {
  runner_->ask({{"op", "detach"}, {"release_memory", true}}, "while releasing memory",
               SandboxedWorker::Charge::Alone);
  drop_exchange();
}

SandboxedModel::Instance SandboxedModel::instance(const DrawPlan& plan, std::size_t index) {
  Instance made{instance_key(plan.weights[index]), plan.weights[index]};
  const auto known = std::find_if(instances_.begin(), instances_.end(),
                                  [&](const Instance& i) { return i.key == made.key; });
  if (known != instances_.end()) return *known;

  std::vector<std::string> forgotten;
  for (; instances_.size() >= kInstancesKept; instances_.pop_front())
    forgotten.push_back(instances_.front().key);
  const Json request{{"op", "construct"},         {"instance", made.key},
                     {"seed", made.weights.seed}, {"training", made.weights.training},
                     {"compile", compiled_},      {"forget", forgotten}};
  const State state = state_from_json(runner_->ask(request, "in the constructor").body.at("state"));
  const Inventory& inventory = plan.inventories[index];
  const auto perturbation =
      index == 0 ? std::nullopt : std::optional(base::derive_seed(plan.seed, "perturbation"));
  made.pairing = pair_state(inventory.state, plan.kinds, state, perturbation);
  made.weights.perturbed = made.pairing.perturbed;
  constexpr std::uint64_t kPaddingBytes = 512;
  send_weights(made, inventory.bytes + kPaddingBytes * inventory.state.size());
  return instances_.emplace_back(std::move(made));
}

void SandboxedModel::send_weights(const Instance& instance, std::uint64_t bytes) {
  std::vector<std::string> sources;
  std::vector<std::string> destinations;
  std::vector<std::string> paired;
  Json counterparts = Json::object();
  for (const Pair& pair : instance.pairing.pairs) {
    paired.push_back(pair.candidate);
    if (pair.same_order) counterparts[pair.reference] = pair.candidate;
    if (!pair.copy) continue;
    sources.push_back(pair.reference);
    destinations.push_back(pair.candidate);
  }
  Json staged{{"weights", Json::array()}};
  if (!sources.empty()) {
    reserve(bytes);
    staged = reference_.ask(
        {{"op", "stage_weights"}, {"weights", to_json(instance.weights)}, {"names", sources}}, &*exchange_);
  }
  runner_->ask({{"op", "adopt"},
                {"instance", instance.key},
                {"names", destinations},
                {"staged", staged},
                {"paired", paired},
                {"counterparts", counterparts}},
               "while taking the reference's weights");
}

Json SandboxedModel::stage(const char* operation, const Expectation& expectation, const Tolerance& tolerance,
                           const Rehearsal& rehearsal) {
  // During a rehearsal, the real inputs wait where the outputs will go.
  reserve(rehearsal.calls > 0 ? 2 * expectation.exchange_bytes : expectation.exchange_bytes);
  poison_ = poison_ == kPoisonNan ? kPoisonHuge : kPoisonNan;
  Json request = ReferenceWorker::request("stage", expectation, tolerance);
  request["poison"] = poison_;
  request["rehearsal"] =
      rehearsal.calls > 0 ? ReferenceWorker::request("", *rehearsal.draw, tolerance) : Json(nullptr);

  const std::string key = instance_key(expectation.draw.weights);
  std::vector<std::string> carried;
  for (const Instance& instance : instances_) {
    for (std::size_t i = 0;
         instance.key == key && !expectation.carried.empty() && i < instance.pairing.pairs.size(); ++i) {
      const Pair& pair = instance.pairing.pairs[i];
      if (std::count(expectation.carried.begin(), expectation.carried.end(), pair.reference) > 0)
        carried.push_back(pair.candidate);
    }
  }
  return {{"op", operation},
          {"instance", key},
          {"inputs", reference_.ask(request, &*exchange_)},
          {"poison", poison_},
          {"carried", carried},
          {"rehearsals", rehearsal.calls},
          {"seed", expectation.random ? Json(expectation.draw.call_seed()) : Json(nullptr)}};
}

Json SandboxedModel::check(const Expectation& expectation, const Expectation* own, const Tolerance& tolerance,
                           bool explain) {
  Json request = ReferenceWorker::request("check", expectation, tolerance);
  request.update(
      {{"allowances", tolerance.allowances(expectation, own)}, {"poison", poison_}, {"explain", explain}});
  return reference_.ask(request, &*exchange_);
}

std::optional<Finding> SandboxedModel::check_values(CallResult& result, const Expectation* own,
                                                    const Tolerance& tolerance) {
  Json report = check(result.expectation, own, tolerance, false);
  if (auto finding = check_inputs(report, result.expectation)) return finding;
  result.tallies = report.at("tallies").get<std::vector<compare::Tally>>();
  if (!any_wrong(result.tallies)) return std::nullopt;

  result.expectation = reference_.with_spread(result.expectation, tolerance);
  report = check(result.expectation, own, tolerance, true);
  result.tallies = report.at("tallies").get<std::vector<compare::Tally>>();
  for (std::size_t i = 0; i < result.tallies.size(); ++i) {
    if (result.tallies[i].wrong == 0) continue;
    return mismatch(result.expectation.targets[i], report["tallies"][i].at("explanation"));
  }
  return std::nullopt;
}

CallResult SandboxedModel::call(const Expectation& expectation, const Expectation* own, CallKind kind,
                                const measure::CallPlan& plan, const Tolerance& tolerance,
                                const Rehearsal& rehearsal) {
  Json request = stage("call", expectation, tolerance, rehearsal);
  request["kind"] = base::name_of(kind);
  request["plan"] = {{"timed", plan.timed},
                     {"cold_cache", plan.cold_cache},
                     {"list_activities", plan.list_activities},
                     {"hold_us", plan.hold_us},
                     {"events", plan.events}};
  const std::string where = (plan.timed ? "in a timed call " : "") + on_draw(expectation);
  const worker::Reply reply = runner_->ask(
      request, where, plan.timed ? SandboxedWorker::Charge::Alone : SandboxedWorker::Charge::Budget);

  CallResult result{.record = measure::call_record_from_json(reply.measured),
                    .round_trip_us = runner_->last_round_trip_us(),
                    .peak_bytes = reply.body.value("peak_bytes", std::uint64_t{0}),
                    .expectation = expectation};
  if (reply.body.contains("activities"))
    result.record.activities = measure::activities_from_json(reply.body["activities"]);
  result.finding = check_answer(reply.body, result.record, expectation);
  if (!result.finding) result.finding = check_values(result, own, tolerance);
  if (result.finding) result.finding->message = where + ": " + result.finding->message;
  return result;
}

Json SandboxedModel::probe(const char* how, const Expectation& expectation, const Tolerance& tolerance) {
  Json request = stage("probe", expectation, tolerance);
  request["how"] = how;
  return runner_->ask(request, on_draw(expectation), SandboxedWorker::Charge::Alone).body;
}

std::uint64_t SandboxedModel::repeat(const Expectation& expectation, double seconds,
                                     const Tolerance& tolerance) {
  Json request = stage("repeat", expectation, tolerance);
  request["seconds"] = seconds;
  return runner_
      ->ask(request, "in calls back to back " + on_draw(expectation), SandboxedWorker::Charge::Alone)
      .body.at("calls");
}

}  // namespace winnow::judge
