#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/installation.hpp"
#include "judge/result/evaluation.hpp"
#include "judge/result/options.hpp"
#include "problem/problem.hpp"

namespace winnow::judge {

class WarmProblems;
class WorkerPool;

struct JudgeSettings {
  // Have the next candidate's worker ready, with its CUDA context. A judge of one candidate turns this off.
  bool spare_worker = true;
  std::vector<base::Path> hidden;  // Never readable by a candidate, wherever it lies: the store.
};

// Keeps workers, inputs and expected outputs warm between candidates. Safe from many threads: builds run side
// by side, and each device measures one candidate at a time. Faults of the candidate, the problem and the
// machine come back as verdicts; the methods throw only UsageError, for bad options, and Cancelled.
class Judge {
 public:
  // Returns at once: PyTorch is imported in the background.
  explicit Judge(base::Installation installation, JudgeSettings settings = {});
  ~Judge();

  // Builds, checks statically and by running, and times a candidate that is correct.
  Evaluation evaluate(const problem::Problem& problem, const base::Source& candidate, const Options& options,
                      const Progress& progress = {});
  BuildCheck build(const problem::Problem& problem, const base::Source& candidate, const Options& options,
                   const Progress& progress = {});
  ProblemReport audit(const problem::Problem& problem, const Options& options, const Progress& progress = {});

  const base::Installation& installation() const;
  // For the profiler, which starts workers of its own.
  WorkerPool& workers();
  WarmProblems& sessions();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace winnow::judge
