#pragma once

#include <deque>
#include <memory>

#include "judge/plan/draw_plan.hpp"
#include "judge/workers/sandboxed_worker.hpp"
#include "measure/call_timer.hpp"

namespace winnow::judge {

enum class CallKind {
  Guarded,  // With poison and guard bands in all new memory.
  Traced,   // Lists what ran, and the peak memory.
  Plain,
};
constexpr auto names(CallKind) { return std::array{"guarded", "traced", "plain"}; }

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

// A runner and the reference worker, joined by an exchange: inputs go one way, outputs are checked on the
// other. Throws Failure.
class SandboxedModel {
 public:
  SandboxedModel(ReferenceWorker& reference, std::unique_ptr<SandboxedWorker> runner, bool compiled = false);
  ~SandboxedModel();

  SandboxedWorker& runner() { return *runner_; }

  // Constructs one of the plan's two instances, unless it is there, and gives it the reference's weights.
  struct Instance {
    std::string key;
    Weights weights;
    Pairing pairing;
  };
  Instance instance(const DrawPlan& plan, std::size_t index);

  // One call, checked. `own` is the draw that a varied one was made from.
  CallResult call(const Expectation& expectation, const Expectation* own, CallKind kind,
                  const measure::CallPlan& plan, const Tolerance& tolerance, const Rehearsal& rehearsal = {});
  // Unchecked calls back to back, for about that long. Gives their number.
  std::uint64_t repeat(const Expectation& expectation, double seconds, const Tolerance& tolerance);
  // Unchecked calls for a profiler or a sanitizer: see examination.hpp.
  Json probe(const char* how, const Expectation& expectation, const Tolerance& tolerance);
  // Gives back the exchange and the memory that the runner's allocator keeps.
  void rest();

 private:
  void reserve(std::uint64_t bytes);
  void drop_exchange() noexcept;
  void send_weights(const Instance& instance, std::uint64_t bytes);
  Json stage(const char* operation, const Expectation& expectation, const Tolerance& tolerance,
             const Rehearsal& rehearsal = {});
  Json check(const Expectation& expectation, const Expectation* own, const Tolerance& tolerance,
             bool explain);
  std::optional<Finding> check_values(CallResult& result, const Expectation* own, const Tolerance& tolerance);

  ReferenceWorker& reference_;
  std::unique_ptr<SandboxedWorker> runner_;
  bool compiled_;
  std::optional<Exchange> exchange_;
  std::deque<Instance> instances_;
  std::uint8_t poison_ = 0;
};

}  // namespace winnow::judge
