#pragma once

#include <memory>

#include "judge/result/failure.hpp"
#include "judge/workers/rank_group.hpp"
#include "judge/workers/worker_pool.hpp"

namespace winnow::judge {

struct BuiltExtension {
  std::shared_ptr<const Json> request;  // With its sources.
  base::Path library;                   // It lasts as long as the runner.
};

// The judge's side of a sandboxed worker, or of one for each rank. It runs a candidate or, for timing, the
// problem's own model: both are timed by the same code in the same surroundings. Throws Failure, and
// Json::exception if an answer has the wrong shape.
class SandboxedWorker {
 public:
  // Forks, confines and opens the device. Under a profiler or a sanitizer, pass that tool's parent and no
  // CUPTI.
  SandboxedWorker(WorkerPool& workers, const std::shared_ptr<worker::Parent>& parent,
                  const device::Specs& device, const sandbox::Policy& policy, bool use_cupti = true);

  void load_problem(const base::Source& problem, const Options& options);
  // From here on, whatever goes wrong in the worker is the candidate's fault.
  void load_candidate(const base::Source& candidate, const Progress& progress);

  void extend_timeout(double seconds) { timeout_ += seconds; }

  enum class Charge {
    Budget,  // The time comes out of what is left of the timeout.
    Alone,   // It has the whole timeout: the judge chooses how many timed calls there are.
  };
  // `during` completes a sentence about a fault: "in the constructor".
  worker::Reply ask(const Json& request, const std::string& during, Charge charge = Charge::Budget,
                    const std::vector<int>& descriptors = {});
  // How long the last request took by the judge's own clock.
  double last_round_trip_us() const { return round_trip_us_; }

  bool usable() const { return team_.usable(); }
  std::string output() { return team_[0].output(); }
  const std::string& timer() const { return timer_; }
  const sandbox::Layers& layers() const { return layers_; }
  const BuildSummary& build() const { return build_; }
  const std::vector<BuiltExtension>& extensions() const { return extensions_; }
  const base::Path& scratch() const { return team_.first().scratch(); }

 private:
  sandbox::Policy policy_of_rank(sandbox::Policy policy, std::size_t rank);
  RankGroup::Outcome round_trip(const std::string& during, Charge charge, bool may_stop);
  // Throws the Failure for a loss or a fault.
  void require_answer(const RankGroup::Outcome& outcome, const std::string& during);
  Json build_extension(const Json& request, std::size_t rank);
  Failure blame(const Fault& fault, const std::string& during) const;

  WorkerPool& workers_;
  const device::Specs& device_;
  RankGroup team_;
  std::string timer_;
  sandbox::Layers layers_;

  base::Source source_;  // The code that is loading or loaded.
  bool is_candidate_ = false;
  Fault::Stage stage_ = Fault::Stage::Worker;
  Progress progress_;
  compile::BuildMode build_mode_ = compile::BuildMode::Auto;
  BuildSummary build_;
  std::vector<BuiltExtension> extensions_;
  int builds_ = 0;
  double timeout_ = 0;
  double seconds_used_ = 0;
  double round_trip_us_ = 0;
};

}  // namespace winnow::judge
