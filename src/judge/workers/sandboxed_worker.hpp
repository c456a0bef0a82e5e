#pragma once

#include "judge/workers/built_extension.hpp"
#include "judge/workers/worker_pool.hpp"

namespace winnow::judge {

class LoadedCandidate;

// The judge's side of a sandboxed worker, or of one for each rank. It runs a candidate or, for timing, the
// problem's own model: both are timed by the same code in the same surroundings. Throws Failure.
class SandboxedWorker {
 public:
  // Forks, confines and opens the device. Under a profiler or a sanitizer, pass that tool's source and no
  // CUPTI.
  SandboxedWorker(WorkerPool& workers, WorkerSource& source, const device::Specs& device,
                  const sandbox::Policy& policy, bool use_cupti = true);

  void load_problem(const protocol::ProblemSetup& setup, compile::BuildMode build = compile::BuildMode::Auto);

  enum class Charge {
    Budget,    // The time comes out of what is left of the timeout.
    Alone,     // It has the whole timeout: the judge chooses how many timed calls there are.
    Unbroken,  // As Budget, but it is never stopped for another's measurement.
  };
  // `during` completes a sentence about a fault: "in the constructor".
  template <typename Request>
  typename Request::Reply ask(const Request& request, const std::string& during,
                              Charge charge = Charge::Budget, const std::vector<int>& descriptors = {}) {
    auto reply = judge::ask(
        *link_, request, [&] { return serve_builds_and_wait(charge); }, descriptors);
    if (!reply) throw blame(reply.error(), during);
    return std::move(*reply);
  }

  // How long the last request took by the judge's own clock.
  double last_round_trip_us() const { return round_trip_us_; }
  WorkerLink& link() { return *link_; }
  const std::string& timer() const { return started_.timer; }

 private:
  friend LoadedCandidate;

  // From here on, whatever goes wrong in the worker is the candidate's fault.
  void distrust(const base::Source& candidate, double timeout, const Progress& progress);

  Answers serve_builds_and_wait(Charge charge);
  Answers round_trip(Charge charge);
  Json build_extension(const Json& request, std::size_t rank);
  Json build_stub(const Json& request, std::size_t rank);
  Failure blame(const Trouble& trouble, const std::string& during);

  WorkerPool& workers_;
  const device::Specs& device_;
  std::unique_ptr<WorkerLink> link_;
  protocol::Started started_;

  base::Source source_;  // The code that is loading or loaded.
  WantedEntry wanted_;
  bool is_candidate_ = false;
  Fault::Stage stage_ = Fault::Stage::Worker;
  Progress progress_;
  compile::BuildMode build_mode_ = compile::BuildMode::Auto;
  BuildSummary build_;
  std::vector<BuiltExtension> extensions_;
  std::optional<Failure> doubt_;
  int builds_ = 0;
  int stubs_ = 0;
  double timeout_ = 900;  // For the problem's code; torch.compile can take minutes.
  double seconds_used_ = 0;
  double round_trip_us_ = 0;
};

}  // namespace winnow::judge
