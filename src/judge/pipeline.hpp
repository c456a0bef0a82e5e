#pragma once

#include "judge/warm/warm_problem.hpp"
#include "judge/workers/runner_pool.hpp"

namespace winnow::judge {

// One candidate's way from source to verdict. It fills in the evaluation as it goes, and throws Failure.
class Pipeline {
 public:
  struct Shared {
    WorkerPool& workers;
    WarmProblems& sessions;
    RunnerPool& runners;
    device::Places::Company company = device::Places::Company::Any;
  };

  Pipeline(Shared shared, const base::Source& problem, const base::Source& candidate, const Options& options,
           const Progress& progress, Evaluation& evaluation)
      : shared_(shared),
        problem_(problem),
        candidate_(candidate),
        options_(options),
        progress_(progress),
        evaluation_(evaluation) {}

  Pipeline(const Pipeline&) = delete;

  void build();
  void check();  // All that needs no clock.
  void evaluate();
  // Also after a failure.
  void close();
  // Whether other candidates have had memory of the device meanwhile.
  bool had_company() const { return place_ && place_->had_company(); }

 private:
  void say(std::string_view stage) const;
  void check_statically();
  void check_sandbox();
  void remark_on_ranks();
  std::unique_ptr<SandboxedWorker> new_runner(const Options& options);
  void wait_for_place(const device::Specs& device);
  void start_candidate();
  // The reference's work goes on while the candidate builds.
  std::shared_ptr<const DrawPlan> load();
  void note_loosenings(const DrawPlan& plan);
  void hear(const DrawPlan& plan);

  Shared shared_;
  const base::Source& problem_;
  const base::Source& candidate_;
  const Options& options_;
  const Progress& progress_;
  Evaluation& evaluation_;

  bool timed_ = true;
  std::optional<device::Places::Place> place_;
  std::shared_ptr<WarmProblem> session_;
  std::shared_ptr<const DrawPlan> eval_plan_;
  std::optional<SandboxedModel> station_;
};

}  // namespace winnow::judge
