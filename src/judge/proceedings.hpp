#pragma once

#include "judge/runner_pool.hpp"
#include "judge/session.hpp"

namespace winnow::judge {

// One candidate's way from source to verdict. It fills in the evaluation as it goes, and throws Failure.
class Proceedings {
 public:
  struct Shared {
    Workshop& workshop;
    Sessions& sessions;
    RunnerPool& runners;
    device::Places::Company company = device::Places::Company::Any;
  };

  Proceedings(Shared shared, const base::Source& problem, const base::Source& candidate,
              const Options& options, const Progress& progress, Evaluation& evaluation)
      : shared_(shared),
        problem_(problem),
        candidate_(candidate),
        options_(options),
        progress_(progress),
        evaluation_(evaluation) {}

  Proceedings(const Proceedings&) = delete;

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
  std::unique_ptr<Runner> new_runner(const Options& options);
  void wait_for_place(const device::Specs& device);
  void start_candidate();
  // The reference's work goes on while the candidate builds.
  std::shared_ptr<const Plan> load();
  void note_loosenings(const Plan& plan);
  void hear(const Plan& plan);

  Shared shared_;
  const base::Source& problem_;
  const base::Source& candidate_;
  const Options& options_;
  const Progress& progress_;
  Evaluation& evaluation_;

  bool timed_ = true;
  std::optional<device::Places::Place> place_;
  std::shared_ptr<Session> session_;
  std::shared_ptr<const Plan> eval_plan_;
  std::optional<Station> station_;
};

}  // namespace winnow::judge
