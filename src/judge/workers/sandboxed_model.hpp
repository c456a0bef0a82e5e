#pragma once

#include <deque>
#include <memory>

#include "judge/workers/reference_worker.hpp"
#include "judge/workers/sandboxed_worker.hpp"

namespace winnow::judge {

using protocol::CallKind;

// One instance of the reference, for another model to be made like.
struct InstanceSpec {
  const Weights& weights;
  const protocol::Inventory& inventory;
  const ReferenceState& kinds;
  std::optional<std::uint64_t> perturbation;  // The seed for its constant parameters.
};

struct CallResult {
  measure::CallRecord record;
  std::uint64_t peak_bytes = 0;
  std::vector<compare::Tally> tallies;
  Expectation expectation;         // With the spread, if that was needed.
  std::optional<Finding> finding;  // Why the call was wrong.
};

struct BurstResult {
  std::vector<double> host_us;  // Of each group, by the worker's clock.
  // By the judge's clock: from when the worker could first read an input until it had handed over every
  // output.
  double round_trip_us = 0;
  double kept_waiting_us = 0;   // For a core, over all its threads.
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

  // Its outputs are still compared, so that it finds the device as a candidate does, but never found wrong.
  void trust() { trusted_ = true; }
  // How many of a plan's timed draws it has seen, or been kept from.
  std::size_t timed_draws_used = 0;

  // One call, checked. `own` is the draw that a varied one was made from.
  CallResult call(const Expectation& expectation, const Expectation* own, CallKind kind,
                  measure::CallPlan plan, const Tolerance& tolerance);
  // One call on each draw, in groups of these sizes, all checked.
  BurstResult burst(std::span<const Expectation> draws, const std::vector<int>& groups,
                    const Tolerance& tolerance);
  // Unchecked calls back to back, for about that long. Gives their number.
  std::uint64_t repeat(const Expectation& expectation, double seconds, const Tolerance& tolerance);
  protocol::Probed probe(protocol::ProbeKind kind, const Expectation& expectation,
                         const Tolerance& tolerance);
  // Gives back the exchange and the memory that the worker's allocator keeps.
  void rest();
  std::uint64_t exchange_bytes() const { return exchange_ ? exchange_->bytes : 0; }

 private:
  void reserve(std::uint64_t bytes);
  void drop_exchange() noexcept;
  void send_weights(const Instance& instance, std::uint64_t bytes);
  protocol::StageInputs slots_for(std::span<const Expectation> draws, const Tolerance& tolerance);
  protocol::CallSetup stage(std::span<const Expectation> draws, const protocol::StageInputs& slots);
  protocol::CallSetup stage(const Expectation& draw, const Tolerance& tolerance);
  std::optional<Finding> check_values(CallResult& result, const Expectation* own, const Tolerance& tolerance,
                                      std::uint64_t slot_offset = 0);

  ReferenceWorker& reference_;
  std::shared_ptr<SandboxedWorker> worker_;
  bool compiled_;
  bool trusted_ = false;
  std::optional<Exchange> exchange_;
  std::deque<Instance> instances_;
  std::uint8_t poison_ = 0;
};

// What a candidate is timed against.
struct Opponent {
  SandboxedModel& model;
  std::string name;    // "eager", "compile" or a file.
  bool counts = true;  // The fastest that counts is the baseline.
};

}  // namespace winnow::judge
