#pragma once

#include <map>

#include "compat/cases.hpp"

namespace winnow::compat {

// All that a rejudging writes:
//
//   [FOLDER/level_N/]eval_results.json   as KernelBench's; at the top if the run has one folder and one level
//   [FOLDER/level_N/]baseline_time.json  the references' times, in the format of KernelBench's baselines
//   verdicts/[FOLDER/]KERNEL.json        one evaluation, saved as soon as it is made
class ResultsFolder {
 public:
  // Throws a UsageError now, before any work is spent, if it would write where the other harness does.
  // It keeps pointers into `cases`.
  ResultsFolder(base::Path path, const base::Path& run, const std::vector<Case>& cases);

  // Takes over the saved evaluation, if the problem, the kernel, the options and winnow are still the same.
  bool restore(Case& one) const;
  // Safe from many threads.
  void save(const Case& one) const;
  // Gives the paths of the eval_results.json files. Cases without a verdict are left out of them.
  std::vector<std::string> write(const problem::Suite& suite) const;

 private:
  base::Path verdict_path(const Case& one) const;

  base::Path path_;
  std::map<base::Path, std::vector<const Case*>> groups_;  // By the folder of their eval_results.json.
};

}  // namespace winnow::compat
