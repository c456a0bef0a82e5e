#pragma once

#include <atomic>
#include <memory>

#include "base/pause_watch.hpp"
#include "judge/result/confinement.hpp"
#include "judge/result/evaluation.hpp"
#include "judge/result/options.hpp"
#include "measure/ceilings.hpp"
#include "problem/problem.hpp"

namespace winnow::device {
struct Specs;
}

namespace winnow::judge {

class ToolHosts;
class WarmProblem;
class WorkerSource;

// The kernel that `options` have as their baseline. Throws UsageError.
base::Source baseline_source(const Options& options, const problem::EntryPoints& entry);

struct JudgeSettings {
  // Have the next candidate's worker ready, with its CUDA context. A judge of one candidate turns this off.
  bool spare_worker = true;
  std::shared_ptr<WorkerSource> workers = {};  // In place of real processes, for tests.
  std::optional<Confinement> confinement = {};
};

// For the variants of one kernel, on one problem and under one set of options. They share a worker until one
// fails, and are timed briefly, on the same draws. That ranks them, but a result that counts needs an
// evaluation of its own. It holds a place on the device, so end it before this thread judges anything else.
class Screening {
 public:
  Screening();
  ~Screening();
  struct Worker;

 private:
  friend class Judge;
  std::unique_ptr<Worker> worker_;
};

// Keeps workers, inputs and expected outputs warm between candidates. Safe from many threads: builds run side
// by side, and each device measures one candidate at a time.
class Judge {
 public:
  // Returns at once: PyTorch is imported in the background.
  explicit Judge(base::Installation installation, const JudgeSettings& settings = {});
  ~Judge();

  // Faults of the candidate, the problem and the machine come back as verdicts. These three throw only
  // UsageError, for bad options, and Cancelled.

  // Builds, checks statically and by running, and times a candidate that is correct.
  Evaluation evaluate(const problem::Problem& problem, const base::Source& candidate, const Options& options,
                      const Progress& progress = {}, Screening* screening = nullptr);
  BuildCheck build(const problem::Problem& problem, const base::Source& candidate, const Options& options,
                   const Progress& progress = {});
  ProblemReport audit(const problem::Problem& problem, const Options& options, const Progress& progress = {});

  // The same text for as long as an evaluation of one candidate under these options stays true. Throws as
  // they do.
  std::string surroundings(const problem::Problem& problem, const Options& options);

  // How many screen their variants on this device now. They keep the count themselves.
  std::atomic<int>& tunings(const device::Specs& device);

  // For the profiler and for export. These also throw Failure and MachineError.

  std::shared_ptr<WarmProblem> open(const problem::Problem& problem, const Options& options);
  // With the rates of the matrix products in `units`. From the cache, unless `afresh`.
  measure::Ceilings ceilings(const device::Specs& device, const std::vector<std::string>& units,
                             bool afresh = false);
  const device::Specs& specs(const std::string& device);
  const base::Installation& installation() const;
  compile::Builder& builder();
  ToolHosts& tool_hosts();

  struct Parts;

 private:
  base::PauseWatch pauses_;
  std::unique_ptr<Parts> parts_;
};

}  // namespace winnow::judge
