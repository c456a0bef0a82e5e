// What an export asks of the workers. The candidate's code, and the package's, run only in sandboxed ones.
#pragma once

#include "base/json.hpp"
#include "judge/warm/warm_problem.hpp"

namespace winnow::exporting {

// A correct kernel that cannot become a package.
struct Refusal {
  std::string reason;
  std::string remedy = {};
};

struct WantedExtension {
  std::string key;  // Under which the package looks for it.
  Json request;
};

struct CandidateSurvey {
  Json links;  // For each tensor of the candidate's that can be one of the reference's: its name, and which.
  Json modes;
  bool reuses_outputs = false;
  std::vector<WantedExtension> extensions;
};

// How a package follows its module's weights. python/winnow/_shipped/kernel.py describes both.
enum class Weights { Borrowed, Prepared };
constexpr auto names(Weights) { return std::array{"borrowed", "prepared"}; }

struct Wiring {
  Weights weights;
  bool fixed_buffers;  // The kernel is right only for the values that the buffers had.
};

// The methods throw Refusal, and Failure for the machine's faults.
class Surveyor {
 public:
  // `workspace` is a folder that the sandbox may read. The package takes shape in its subfolder `name`.
  Surveyor(judge::Judge& judge, const base::Source& problem, judge::Options options, bool training,
           base::Path workspace, std::string name);

  const base::Source& problem() const { return session_->reference().problem(); }
  const device::Specs& device() const { return session_->reference().device(); }
  double tolerance() const;

  // {"facts", "data_files", "processor_features"}. It leaves tensors.zip in the package.
  Json describe_reference();
  // The package must have its contract.json, with the reference's facts.
  CandidateSurvey survey_candidate(const base::Source& candidate);
  // Runs the finished package's own checks, and finds the quickest way with the weights that passes them.
  Wiring try_package(bool has_buffers);

 private:
  std::unique_ptr<judge::SandboxedWorker> start_runner(judge::Options options);
  std::optional<std::string> mismatch(judge::SandboxedWorker& runner, const char* check, Weights weights);
  Weights try_weights();
  bool follows_buffers(Weights weights);

  judge::WorkerPool& workers_;
  judge::Options options_;
  std::shared_ptr<judge::WarmProblem> session_;
  std::shared_ptr<const judge::DrawPlan> plan_;
  base::Path workspace_;
  std::string name_;
};

}  // namespace winnow::exporting
