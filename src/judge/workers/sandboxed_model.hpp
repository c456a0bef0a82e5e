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

// A worker that has just been woken runs its first call from cold CPU caches, ten times slower than a program
// would, and the gaps between its launches would count against it. So it first makes unchecked calls on other
// inputs.
struct Rehearsal {
  const Expectation* draw = nullptr;  // With the same sizes.
  int calls = 0;
};

struct CallResult {
  measure::CallRecord record;
  double round_trip_us = 0;
  std::uint64_t peak_bytes = 0;
  std::vector<compare::Tally> tallies;
  Expectation expectation;         // With the spread, if that was needed.
  std::optional<Finding> finding;  // Why the call was wrong.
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

  // One call, checked. `own` is the draw that a varied one was made from.
  CallResult call(const Expectation& expectation, const Expectation* own, CallKind kind,
                  const measure::CallPlan& plan, const Tolerance& tolerance, const Rehearsal& rehearsal = {});
  // Unchecked calls back to back, for about that long. Gives their number.
  std::uint64_t repeat(const Expectation& expectation, double seconds, const Tolerance& tolerance);
  protocol::Probed probe(protocol::ProbeKind kind, const Expectation& expectation,
                         const Tolerance& tolerance);
  // Gives back the exchange and the memory that the worker's allocator keeps.
  void rest();

 private:
  void reserve(std::uint64_t bytes);
  void drop_exchange() noexcept;
  void send_weights(const Instance& instance, std::uint64_t bytes);
  protocol::CallSetup stage(const Expectation& expectation, const Tolerance& tolerance,
                            const Rehearsal& rehearsal = {});
  std::optional<Finding> check_values(CallResult& result, const Expectation* own, const Tolerance& tolerance);

  ReferenceWorker& reference_;
  std::shared_ptr<SandboxedWorker> worker_;
  bool compiled_;
  std::optional<Exchange> exchange_;
  std::deque<Instance> instances_;
  std::uint8_t poison_ = 0;
};

// What a candidate is timed against.
struct Opponent {
  SandboxedModel& model;
  std::string name;  // "eager" or "compile".
};

}  // namespace winnow::judge
