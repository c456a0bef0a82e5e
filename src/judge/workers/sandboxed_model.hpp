#pragma once

#include <deque>
#include <memory>

#include "judge/workers/sandboxed_worker.hpp"
#include "judge/workers/value_checks.hpp"

namespace winnow::judge {

using protocol::CallKind;

// One instance of the reference, for another model to be made like.
struct InstanceSpec {
  const Weights& weights;
  const protocol::Inventory& inventory;
  const ReferenceState& kinds;
  std::optional<std::uint64_t> perturbation;  // The seed for its constant parameters.
};

struct BurstResult {
  std::vector<double> host_us;  // Of each group, by the worker's clock.
  // By the judge's clock: from when the worker could first read an input until it had handed over every
  // output.
  double round_trip_us = 0;
  double kept_waiting_us = 0;   // For a core, over all its threads.
  double working_us = 0;        // The round trip without those waits, and without the judge's own.
  bool reuses_outputs = false;  // Then the burst is void, and the next needs a group for each call.
  std::optional<CallResult> wrong_call;
};

// A model in a sandboxed worker, joined to the reference worker by an exchange: inputs go one way, outputs
// are checked on the other. Throws Failure.
class SandboxedModel {
 public:
  SandboxedModel(ReferenceWorker& reference, std::shared_ptr<SandboxedWorker> worker, bool compiled = false);
  ~SandboxedModel();

  SandboxedWorker& worker() { return *worker_; }

  struct Instance {
    std::string key;
    Weights weights;
    Pairing pairing;
  };
  // Constructs it, unless it is there, and gives it the reference's weights.
  Instance instance(const InstanceSpec& spec);
  // Gives an instance that has run the weights of another, as an optimiser's step would. It then stands for
  // that one.
  void overwrite(const Instance& used, Instance with, const InstanceSpec& spec);

  // From now on, no tensor is replaced on a guess. See pair_state().
  void keep_own_state();
  // From now on, its outputs need only have a random reference's distribution.
  void allow_other_random_numbers() { single_calls_.emplace(); }
  bool draws_other_random_numbers() const { return single_calls_.has_value(); }
  // For another candidate in the same worker.
  void start_afresh();
  // For the same candidate in another worker.
  void treat_like(const SandboxedModel& other);

  // Its outputs are never found wrong.
  void trust() { trusted_ = true; }
  // How many of a plan's timed draws it has seen, or been kept from.
  std::size_t timed_draws_used = 0;

  // One call, checked. `own` is the draw that a varied one was made from.
  CallResult call(const Expectation& expectation, const Expectation* own, CallKind kind,
                  measure::CallPlan plan, const Tolerance& tolerance);
  // A guarded call or, for a distribution, as many as that takes.
  CallResult trial(const Expectation& expectation, const Expectation* own, const Tolerance& tolerance);
  // A call on the first draw, in a program that also has the second, of the same sizes.
  CallResult call_as(protocol::Use use, std::span<const Expectation, 2> draws, const Tolerance& tolerance);
  // Grows the allocator's pool for all the outputs that such a burst holds, unless it has since the last
  // rest.
  void rehearse_burst(const Expectation& draw, const std::vector<int>& groups);
  // One call on each draw, in groups of these sizes, all checked.
  BurstResult burst(std::span<const Expectation> draws, const std::vector<int>& groups,
                    const Tolerance& tolerance);
  // Unchecked calls back to back, for about that long. Gives their number.
  std::uint64_t repeat(const Expectation& expectation, double seconds);
  protocol::Probed probe(protocol::ProbeKind kind, const Expectation& expectation);
  // Gives back the exchange and the memory that the worker's allocator keeps.
  void rest();
  std::uint64_t exchange_bytes() const { return exchange_ ? exchange_->bytes : 0; }

 private:
  void reserve(std::uint64_t bytes);
  void drop_exchange() noexcept;
  void send_weights(const Instance& instance, const protocol::Inventory& inventory,
                    std::optional<std::string> formerly = {});
  CallResult call(std::span<const Expectation> draws, protocol::Call request, const Expectation* own,
                  RandomSeries* series, const Tolerance& tolerance);
  std::optional<CallResult> first_wrong_call(std::span<const Expectation> draws, std::uint64_t slot_bytes,
                                             bool aliases_inputs, const Tolerance& tolerance);
  protocol::Slots slots_for(std::span<const Expectation> draws);
  protocol::CallSetup stage(std::span<const Expectation> draws, const protocol::StageInputs& request);
  protocol::CallSetup stage(const Expectation& draw);
  // On the CPU a comparison leaves the caches cold for the next call, so all sides must meet one.
  bool compares_for_fairness() const { return trusted_ && !reference_.device().gpu; }
  RandomSeries* single_calls() { return single_calls_ ? &*single_calls_ : nullptr; }

  ReferenceWorker& reference_;
  std::shared_ptr<SandboxedWorker> worker_;
  bool compiled_;
  bool trusted_ = false;
  bool guesses_ = true;
  std::optional<RandomSeries> single_calls_;
  std::uint64_t random_calls_ = 0;
  std::optional<Exchange> exchange_;
  std::deque<Instance> instances_;
  std::pair<std::size_t, std::uint64_t> rehearsed_;  // The calls, and the bytes of each.
  std::uint8_t poison_ = 0;
};

// What a candidate is timed against.
struct Opponent {
  SandboxedModel& model;
  std::string name;    // "eager", "compile" or a file.
  bool counts = true;  // The fastest that counts is the baseline.
};

}  // namespace winnow::judge
